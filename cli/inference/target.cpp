#include "cli/inference/target.hpp"

#include <algorithm>

#include "cli/device_table.hpp"
#include "cli/session.hpp"

namespace tpud::cli {

void Target::declare(const options::Command& command) {
    command.option("MODEL", "", model, "A *_edgetpu.tflite file").required();
    command.option("--device", "DEVICE", devices, "Use only this device; may be repeated (all that are ready)");
    command.option("--timeout", "SECONDS", timeout_seconds, fmt::format("For each inference ({})", timeout_seconds))
        .range(0.001, 86'400);
}

std::size_t Target::count_ready(client::Client& daemon) const {
    const auto usable = [&](const JsonView& device) {
        const auto names_it = [&](const std::string& name) { return is_called(device, name); };
        return device["state"].text() == "ready" && (devices.empty() || std::ranges::any_of(devices, names_it));
    };
    const auto ready = std::ranges::count_if(list_devices(daemon), usable);
    return std::max<std::size_t>(ready, 1);
}

}  // namespace tpud::cli
