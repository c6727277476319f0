#include "lib/coral/sysfs.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <filesystem>

#include "lib/base/unique_fd.hpp"
#include "lib/coral/folder.hpp"

namespace tpud::coral {
namespace {

namespace fs = std::filesystem;

constexpr const char* usb_devices = "/sys/bus/usb/devices";

struct UsbId {
    unsigned vendor;
    unsigned product;
};
constexpr UsbId bootloader_id{0x1a6e, 0x089a};
constexpr UsbId application_id{0x18d1, 0x9302};

/// 0 if the attribute cannot be read, which none of those used here otherwise holds.
unsigned read_number(const fs::path& attribute, int base = 10) {
    const UniqueFd file(::open(attribute.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) check_descriptors(attribute);
    std::array<char, 16> text{};
    const ssize_t size = file ? ::read(file.get(), text.data(), text.size()) : 0;
    unsigned number = 0;
    if (size > 0) std::from_chars(text.data(), text.data() + size, number, base);
    return number;
}

/// Where a symbolic link points. Empty if there is no such link.
fs::path follow(const fs::path& link) {
    const std::string target = link_target(link);
    return target.empty() ? fs::path() : (link.parent_path() / target).lexically_normal();
}

bool is_root_hub(std::string_view name) {
    return name.size() > 3 && name.starts_with("usb") && name.find_first_not_of("0123456789", 3) == std::string::npos;
}

/// One half of a socket: a hub's folder under /sys/devices, and the number of one of its ports.
struct HubPort {
    fs::path hub;
    std::string number;

    /// The USB 2 half of a USB 3 port. This goes by way of the hub, because a device's own link to its port comes
    /// only after the device has been announced.
    std::optional<HubPort> peer() const {
        const std::string name = hub.filename();
        const std::string interface = (is_root_hub(name) ? name.substr(3) + "-0" : name) + ":1.0";
        const fs::path other = follow(hub / interface / (name + "-port" + number) / "peer");
        if (other.empty()) return std::nullopt;
        const std::string other_name = other.filename();
        return HubPort{other.parent_path().parent_path(), other_name.substr(other_name.rfind('t') + 1)};
    }

    std::string describe(std::string_view generation) const {
        fs::path controller;
        for (const fs::path& part : hub.lexically_relative("/sys/devices")) {
            if (is_root_hub(part.native())) break;
            // As in xhci-hcd.0.auto: numbered in the order of probing.
            if (part.extension() != ".auto") controller /= part;
        }
        const std::string name = hub.filename();
        const std::string above = is_root_hub(name) ? "" : name.substr(name.find('-') + 1) + ".";
        return controller / generation / (above + number);
    }
};

HubPort hub_port_of(const fs::path& device, const Stick& stick) {
    return {device.parent_path(), stick.name.substr(stick.name.find_last_of("-.") + 1)};
}

std::string port_of(const fs::path& device, const Stick& stick) {
    const HubPort port = hub_port_of(device, stick);
    if (!stick.super_speed()) return port.describe("usb2");
    // A controller numbers its USB 2 and USB 3 ports apart, so equal chains need not be one socket.
    const auto peer = port.peer();
    return peer ? peer->describe("usb2") : port.describe("usb3");
}

}  // namespace

std::string Stick::node() const { return fmt::format("/dev/bus/usb/{:03}/{:03}", address.bus, address.device); }

std::optional<Stick> read_stick(const std::string& name) {
    const fs::path entry = fs::path(usb_devices) / name;
    const unsigned vendor = read_number(entry / "idVendor", 16);
    const UsbId id = vendor == bootloader_id.vendor ? bootloader_id : application_id;
    if (vendor != id.vendor || read_number(entry / "idProduct", 16) != id.product) return std::nullopt;

    Stick stick{
        .name = name,
        .address = {read_number(entry / "busnum"), read_number(entry / "devnum")},
        .megabits_per_second = read_number(entry / "speed"),
        .bootloader = vendor == bootloader_id.vendor,
        .driver = follow(entry / (name + ":1.0") / "driver").filename(),
    };
    const fs::path device = follow(entry);
    if (device.empty() || stick.address.bus == 0 || stick.address.device == 0 || stick.megabits_per_second == 0) {
        return std::nullopt;
    }
    stick.port = port_of(device, stick);
    return stick;
}

std::vector<Stick> find_sticks() {
    std::vector<Stick> sticks;
    for (const std::string& name : names_in(usb_devices)) {
        const bool is_interface = name.find(':') != std::string::npos;
        if (is_interface || is_root_hub(name)) continue;
        if (auto stick = read_stick(name)) sticks.push_back(std::move(*stick));
    }
    for (Stick& stick : sticks) {
        // Where the board's firmware does not say, the kernel pairs ports by number. Two sticks prove it wrong.
        if (!stick.super_speed() || std::ranges::count(sticks, stick.port, &Stick::port) == 1) continue;
        if (const fs::path device = follow(fs::path(usb_devices) / stick.name); !device.empty()) {
            stick.port = hub_port_of(device, stick).describe("usb3");
        }
    }
    std::ranges::sort(sticks,
                      [](const Stick& a, const Stick& b) { return ::strverscmp(a.port.c_str(), b.port.c_str()) < 0; });
    return sticks;
}

std::optional<Stick> find_stick(const std::string& port) {
    for (Stick& stick : find_sticks()) {
        if (stick.port == port) return std::move(stick);
    }
    return std::nullopt;
}

}  // namespace tpud::coral
