#include "lib/delegate/context.hpp"

#include "lib/delegate/report.hpp"

edgetpu::EdgeTpuContext::~EdgeTpuContext() = default;

namespace tpud::delegate {

DeviceContext::DeviceContext(const Choice& choice) : target_{Settings::from_environment()} {
    const Device device = find_device(target_.settings, choice).chosen;
    if (!std::holds_alternative<AnyDevice>(choice)) target_.device = device.name;
    record_ = {edgetpu::DeviceType::Usb, device.path};
}

edgetpu::DeviceOptions DeviceContext::GetDeviceOptions() const {
    return guarded([&] { return IsReady() ? edgetpu::DeviceOptions{{"IsReady", ""}} : edgetpu::DeviceOptions{}; });
}

bool DeviceContext::IsReady() const {
    return guarded([&] {
        Vigil one_look({.bound = 0s, .grace = target_.settings.start.grace});
        await_device(target_.settings, target_.choice(), one_look);
        return true;
    });
}

void pass_over_option(std::string_view key) {
    if (key != "Performance") return;
    tell({Status::Unimplemented, "the option 'Performance' is ignored", "",
          "run 'tpuctl set --clock LEVEL' on the host"});
}

}  // namespace tpud::delegate
