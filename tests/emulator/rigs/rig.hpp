#pragma once

#include <memory>

#include "tests/emulator/device/stick.hpp"

namespace tpud::emulator {

/// What another program, outside the test, does to a stick. `Take` is a port reset and then a claim.
enum class ForeignAct { Claim, Take, Release };
constexpr auto names_of(ForeignAct) { return names("claim", "take", "release"); }

enum class NodeAccess { Present, Absent, Denied };
constexpr auto names_of(NodeAccess) { return names("present", "absent", "denied"); }

/// The part of the kernel that a rig imitates for one stick, where it imitates any.
class KernelControls {
public:
    virtual ~KernelControls() = default;
    /// Chooses the chain of ports, such as "1.4", for the next time the stick is plugged in.
    virtual void move_to(const std::string& chain) = 0;
    virtual void foreign(ForeignAct act) = 0;
    virtual void set_node_access(NodeAccess access) = 0;
    virtual void fail_opens(std::size_t count) = 0;
    virtual Fields status() const = 0;
};

/// Carries sticks to the programs under test. The sticks outlive it.
class Rig {
public:
    virtual ~Rig() = default;
    /// Gives the stick a port.
    virtual void add(Stick& stick) = 0;
    /// Null where the kernel is real.
    virtual KernelControls* kernel(std::size_t stick) = 0;
    /// The NAME=VALUE entries that a program needs to see the sticks.
    virtual std::vector<std::string> environment() const = 0;
};

/// An imitation of sysfs, udev and usbfs for the programs of this machine.
std::unique_ptr<Rig> make_umockdev_rig(Lab& lab);

/// Serves one stick to QEMU's usb-redir device, which connects to `socket`.
std::unique_ptr<Rig> make_usbredir_rig(EventLoop& loop, Lab& lab, const std::string& socket);

}  // namespace tpud::emulator
