#pragma once

#include <variant>

#include "lib/delegate/edgetpu_abi.hpp"
#include "lib/delegate/vigil.hpp"

/// The daemon's devices as libedgetpu's callers see them: those that tpud has adopted and that are plugged in.
namespace tpud::delegate {

struct Device {
    std::string name;
    /// As Google's library gives it: /sys/bus/usb/devices/2-1.
    std::string path;
};

struct AnyDevice {};
struct ByIndex {
    std::size_t index;
};
struct ByPath {
    std::string path;
};
struct ByName {
    std::string name;
};
using Choice = std::variant<AnyDevice, ByIndex, ByPath, ByName>;

/// From the plugin's `device` option.
Choice choice_for(std::string_view option);
/// From the arguments of the C and C++ interfaces.
Choice choice_for(edgetpu::DeviceType type, std::string_view path);

struct Found {
    Device chosen;
    std::vector<Device> all;
};

/// Waits on the daemon's events until a device that suits `choice` is ready. Throws why none is, at the deadline.
Found await_device(const Settings& settings, const Choice& choice, Vigil& vigil);

/// For start-up: the same, but it waits for the daemon too.
Found find_device(const Settings& settings, const Choice& choice);

/// Every device, once one is ready.
std::vector<Device> list_devices();

}  // namespace tpud::delegate
