#pragma once

#include <string>

#include "lib/base/enum_names.hpp"

namespace tpud::hal {

enum class State { Off, Initializing, Ready, Stopping, Recovering, Failed, Missing, External };

constexpr auto names_of(State) {
    return names("off", "initializing", "ready", "stopping", "recovering", "failed", "missing", "external");
}

/// Each level is twice the one before.
enum class Clock { Low, Medium, High, Max };

constexpr auto names_of(Clock) { return names("low", "medium", "high", "max"); }

enum class Link { Usb2, Usb3 };

constexpr auto names_of(Link) { return names("usb2", "usb3"); }

enum class Health { Ok, Warn, Fail };

constexpr auto names_of(Health) { return names("ok", "warn", "fail"); }

/// One reason why health is not ok.
struct Concern {
    Health severity;
    std::string reason;
    std::string message;
    std::string hint;
};

/// Where a device is plugged in, in words of its driver that hold across replugs and reboots.
struct Port {
    std::string path;
    auto operator<=>(const Port&) const = default;
};

}  // namespace tpud::hal
