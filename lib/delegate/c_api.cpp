#include <algorithm>
#include <cstdlib>

#include "lib/base/version.hpp"
#include "lib/delegate/context.hpp"
#include "lib/delegate/delegate.hpp"
#include "lib/delegate/report.hpp"
#include "lib/model/model.hpp"

using namespace tpud::delegate;

namespace {

std::string_view text_or_empty(const char* text) { return text != nullptr ? text : ""; }

/// The array and then its paths, in one block for free().
edgetpu_device* pack(const std::vector<Device>& devices) {
    std::size_t size = devices.size() * sizeof(edgetpu_device);
    for (const Device& device : devices) size += device.path.size() + 1;
    auto* array = static_cast<edgetpu_device*>(std::calloc(size, 1));
    if (array == nullptr) throw std::bad_alloc();
    auto* path = reinterpret_cast<char*>(array + devices.size());
    for (std::size_t i = 0; i < devices.size(); ++i) {
        array[i] = {edgetpu::DeviceType::Usb, path};
        path = std::ranges::copy(devices[i].path, path).out + 1;
    }
    return array;
}

}  // namespace

tflite::Delegate* tflite_plugin_create_delegate(const char* const* keys, const char* const* values, std::size_t count,
                                                void (*report_error)(const char*)) {
    const auto create = [&] {
        std::string_view device;
        // Python passes the count as an int, which leaves the upper half of it undefined.
        for (std::uint32_t i = 0; i < static_cast<std::uint32_t>(count); ++i) {
            if (text_or_empty(keys[i]) == "device") device = text_or_empty(values[i]);
            pass_over_option(text_or_empty(keys[i]));
        }
        return create_delegate(choice_for(device));
    };
    return guarded(create, report_error);
}

void tflite_plugin_destroy_delegate(tflite::Delegate* delegate) { destroy_delegate(delegate); }

edgetpu_device* edgetpu_list_devices(std::size_t* count) {
    *count = 0;
    return guarded([&] {
        const std::vector<Device> devices = list_devices();
        edgetpu_device* array = pack(devices);
        *count = devices.size();
        return array;
    });
}

void edgetpu_free_devices(edgetpu_device* devices) { std::free(devices); }

tflite::Delegate* edgetpu_create_delegate(edgetpu::DeviceType type, const char* path, const edgetpu_option* options,
                                          std::size_t count) {
    return guarded([&] {
        for (const edgetpu_option& option : std::span(options, count)) pass_over_option(text_or_empty(option.name));
        return create_delegate(choice_for(type, text_or_empty(path)));
    });
}

void edgetpu_free_delegate(tflite::Delegate* delegate) { destroy_delegate(delegate); }

/// What Google's library would log is in the daemon's log.
void edgetpu_verbosity(int) {}

const char* edgetpu_version() {
    return guarded([] {
        static const std::string text = fmt::format("BuildLabel(tpud {}), RuntimeVersion({})", tpud::version(),
                                                    tpud::model::newest_runtime_version);
        return text.c_str();
    });
}
