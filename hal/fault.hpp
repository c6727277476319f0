#pragma once

#include "lib/base/error.hpp"

namespace tpud::hal {

/// Why a hardware step failed. It decides what the HAL does next, and its name is the error's `reason`.
enum class Cause {
    /// Unplugged, or the handle died with an earlier enumeration.
    Unplugged,
    /// Another program has claimed the device.
    Held,
    /// Another program reset the device while we held it.
    ForeignReset,
    /// A transfer failed, or the device said something it should not have. Worth another try.
    Transfer,
    /// A step reached its deadline. Worth another try.
    Stalled,
    /// The device no longer answers control requests. Only a replug helps.
    Wedged,
    /// A call that cannot be cancelled has not returned.
    Stuck,
    /// The HAL cancelled the step.
    Cancelled,
    FirmwareMissing,
    /// The device node may not be opened. Worth a few tries: udev sets permissions after the node appears.
    NoPermission,
    /// The device has no node here, as in a container. Worth a few tries: the node comes after the sysfs entry.
    NodeAbsent,
    /// The daemon is out of file descriptors. Worth a few tries: clients give them back.
    NoDescriptors,
    TooHot,
    /// The device would not start or stop, and another try will not help.
    Refused,
};

constexpr auto names_of(Cause) {
    return names("unplugged", "held", "foreign_reset", "transfer_failed", "stalled", "wedged", "stuck", "cancelled",
                 "firmware_missing", "no_permission", "node_absent", "no_descriptors", "too_hot", "refused");
}

/// The device has gone, or another program has it: there is nothing to repair, and no run is to blame.
constexpr bool is_loss(Cause cause) {
    return cause == Cause::Unplugged || cause == Cause::Held || cause == Cause::ForeignReset;
}

/// It may pass by itself, because udev can be late, and clients leave.
constexpr bool cannot_open_node(Cause cause) {
    return cause == Cause::NoPermission || cause == Cause::NodeAbsent || cause == Cause::NoDescriptors;
}

/// A device fault, to throw. Without a `hint` it gets the usual one for its cause.
Error fault(Cause cause, std::string message, std::string hint = {});

/// An error that is no device fault, such as running out of memory, counts as `Refused`.
Cause cause_of(const Error& error);

}  // namespace tpud::hal
