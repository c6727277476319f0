#pragma once

#include <optional>
#include <string>
#include <vector>

/// What sysfs says about Coral sticks. Nothing here causes USB traffic or takes a device's lock, so it neither
/// disturbs a program that is using a stick nor waits behind a reset. Thread-safe.
namespace tpud::coral {

/// A stick's place on its bus. It gets a new one each time it enumerates.
struct UsbAddress {
    unsigned bus = 0;
    unsigned device = 0;
    bool operator==(const UsbAddress&) const = default;
};

struct Stick {
    /// The kernel's name for it, such as "2-1.4". The bus number in it may change across reboots.
    std::string name;
    /// The socket that it is plugged into, such as "pci0000:00/0000:00:14.0/usb2/1.4": controller, USB generation and
    /// port chain. A USB 3 socket goes by the name of its USB 2 half if the kernel has paired the two.
    std::string port;
    UsbAddress address;
    unsigned megabits_per_second = 0;
    bool bootloader = false;
    /// The driver bound to its interface: "usbfs" while a program has claimed it, and empty while it is free.
    std::string driver;

    bool claimed() const { return !driver.empty(); }
    bool super_speed() const { return megabits_per_second >= 5000; }
    bool high_speed() const { return megabits_per_second == 480; }
    /// For people: "usb 2-1.4", as in the kernel's log.
    std::string location() const { return "usb " + name; }
    /// "/dev/bus/usb/002/003"
    std::string node() const;
};

/// Nothing if no stick has that kernel name, or if it is only half there because it is coming or going.
std::optional<Stick> read_stick(const std::string& name);

/// In the order of their ports. None on a machine that has no USB.
std::vector<Stick> find_sticks();

std::optional<Stick> find_stick(const std::string& port);

}  // namespace tpud::coral
