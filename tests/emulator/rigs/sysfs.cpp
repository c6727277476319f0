#include "tests/emulator/rigs/sysfs.hpp"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>

#include "lib/base/file.hpp"
#include "lib/base/text.hpp"
#include "tests/emulator/rigs/preload.hpp"
#include "tests/emulator/rigs/uevent.hpp"

namespace tpud::emulator {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view controller = "/devices/pci0000:00/0000:00:14.0";
constexpr unsigned usb_major = 189;

std::string parent_chain(const std::string& chain) {
    const std::size_t dot = chain.rfind('.');
    return dot == std::string::npos ? "" : chain.substr(0, dot);
}

/// The device's folder, below /sys.
std::string path_of(const Address& address) {
    if (address.chain.empty()) return fmt::format("{}/{}", controller, address.name());
    return fmt::format("{}/{}", path_of({address.bus, parent_chain(address.chain)}), address.name());
}

std::string interface_path_of(const Address& address) {
    return fmt::format("{}/{}:1.0", path_of(address), address.name());
}

void write(const fs::path& path, ByteView bytes) {
    fs::create_directories(path.parent_path());
    const UniqueFd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
    if (!file) fail_errno("cannot create {}", path.string());
    write_all(file.get(), path.string(), bytes);
}

void write_attributes(const fs::path& folder, const std::map<std::string_view, std::string>& attributes) {
    for (const auto& [name, value] : attributes) write(folder / name, bytes_of(value + '\n'));
}

void link(const fs::path& path, const fs::path& target) {
    fs::create_directories(path.parent_path());
    fs::remove(path);
    fs::create_symlink(target, path);
}

/// The links of sysfs are relative.
void link_within(const fs::path& path, const fs::path& target) {
    link(path, target.lexically_relative(path.parent_path()));
}

std::string sysfs_hex(std::uint64_t value, int digits) { return fmt::format("{:0{}x}", value, digits); }

/// Every hub has the ids of a Linux root hub.
Bytes hub_descriptors(Speed speed) {
    Bytes bytes = speed == Speed::Super ? Bytes{18, 1, 0, 3, 9, 0, 3, 9, 0x6b, 0x1d, 3, 0, 1, 6, 0, 0, 0, 1}
                                        : Bytes{18, 1, 0, 2, 9, 0, 1, 64, 0x6b, 0x1d, 2, 0, 1, 6, 0, 0, 0, 1};
    bytes.insert(bytes.end(), {9, 2, 18, 0, 1, 1, 0, 0xe0, 0});  // The configuration
    bytes.insert(bytes.end(), {9, 4, 0, 0, 0, 9, 0, 0, 0});      // The interface
    return bytes;
}

}  // namespace

std::string Address::name() const {
    return chain.empty() ? fmt::format("usb{}", bus) : fmt::format("{}-{}", bus, chain);
}

std::string Address::node() const { return fmt::format("/dev/bus/usb/{:03}/{:03}", bus, number); }

Sysfs::Sysfs(std::string root) : root_(std::move(root)) {
    for (const char* folder : {"/sys/bus/usb/drivers/usb", "/sys/bus/usb/drivers/usbfs", "/sys/class",
                               "/dev/bus/usb/001", "/dev/bus/usb/002"}) {
        fs::create_directories(root_ + folder);
    }
    const fs::path folder = fmt::format("{}/sys{}", root_, controller);
    write_attributes(folder, {{"uevent", "DRIVER=xhci_hcd\nPCI_SLOT_NAME=0000:00:14.0"}, {"class", "0x0c0330"}});
    link_within(folder / "subsystem", root_ + "/sys/bus/pci");
    link_within(root_ + "/sys/bus/pci/devices/0000:00:14.0", folder);
    add_hub(1, "");
    add_hub(2, "");
}

Address Sysfs::next_address(unsigned bus, const std::string& chain) {
    unsigned& number = last_number_[bus];
    const auto has_it = [&](const auto& entry) { return entry.second.bus == bus && entry.second.number == number; };
    do {
        number = number % 127 + 1;
    } while (std::ranges::any_of(present_, has_it));
    const Address address{bus, chain, number};
    return present_[address.name()] = address;
}

Address Sysfs::assign(const std::string& chain, Speed speed) {
    const unsigned bus = speed == Speed::Super ? 2 : 1;
    add_hub(bus, parent_chain(chain));
    return next_address(bus, chain);
}

void Sysfs::add_hub(unsigned bus, const std::string& chain) {
    if (present_.contains(Address{bus, chain}.name())) return;
    if (!chain.empty()) add_hub(bus, parent_chain(chain));
    const Speed speed = bus == 2 ? Speed::Super : Speed::High;
    const Address address = next_address(bus, chain);
    Properties properties = write_device(address, speed, hub_descriptors(speed));
    publish(path_of(address), properties);
    announce("add", properties);
}

Sysfs::Properties Sysfs::write_device(const Address& address, Speed speed, const Bytes& descriptors) const {
    const auto word = [&](std::size_t at) { return from_little_endian(ByteView(descriptors).subspan(at, 2)); };
    const fs::path folder = root_ + "/sys" + path_of(address);
    const std::string device_id = fmt::format("{}:{}", usb_major, address.minor());
    write(folder / "descriptors", descriptors);
    write_attributes(folder, {{"authorized", "1"},
                              {"bConfigurationValue", "1"},
                              {"bDeviceClass", sysfs_hex(descriptors[4], 2)},
                              {"bNumConfigurations", "1"},
                              {"bNumInterfaces", " 1"},
                              {"bcdDevice", sysfs_hex(word(12), 4)},
                              {"busnum", std::to_string(address.bus)},
                              {"dev", device_id},
                              {"devnum", std::to_string(address.number)},
                              {"devpath", address.chain.empty() ? "0" : address.chain},
                              {"idProduct", sysfs_hex(word(10), 4)},
                              {"idVendor", sysfs_hex(word(8), 4)},
                              {"speed", speed == Speed::Super ? "5000" : "480"},
                              {"version", fmt::format("{:2x}.{:02x}", descriptors[3], descriptors[2])}});
    link_within(folder / "driver", root_ + "/sys/bus/usb/drivers/usb");
    link_within(root_ + "/sys/dev/char/" + device_id, folder);
    // Where umockdev finds the device number that it reports for the node.
    link(fmt::format("{}/dev/.node/bus_usb_{:03}_{:03}", root_, address.bus, address.number), device_id);
    return {fmt::format("MAJOR={}", usb_major),
            fmt::format("MINOR={}", address.minor()),
            "DEVNAME=" + address.node().substr(std::string_view("/dev/").size()),
            "DEVTYPE=usb_device",
            "DRIVER=usb",
            fmt::format("PRODUCT={:x}/{:x}/{:x}", word(8), word(10), word(12)),
            fmt::format("BUSNUM={:03}", address.bus),
            fmt::format("DEVNUM={:03}", address.number)};
}

Sysfs::Properties Sysfs::write_interface(const Address& address, const Descriptors& descriptors) const {
    write_attributes(root_ + "/sys" + interface_path_of(address),
                     {{"bAlternateSetting", " 0"},
                      {"bInterfaceClass", sysfs_hex(descriptors.interface_class, 2)},
                      {"bInterfaceNumber", "00"},
                      {"bInterfaceProtocol", sysfs_hex(descriptors.interface_protocol, 2)},
                      {"bInterfaceSubClass", sysfs_hex(descriptors.interface_subclass, 2)},
                      {"bNumEndpoints", sysfs_hex(descriptors.endpoints.size(), 2)}});
    return {"DEVTYPE=usb_interface", fmt::format("PRODUCT={:x}/{:x}/100", descriptors.vendor, descriptors.product),
            fmt::format("INTERFACE={}/{}/{}", descriptors.interface_class, descriptors.interface_subclass,
                        descriptors.interface_protocol)};
}

// The link on the bus comes last, so that whoever finds a device there finds all of it.
void Sysfs::publish(const std::string& path, Properties& properties) const {
    const fs::path folder = root_ + "/sys" + path;
    write_attributes(folder, {{"uevent", join(properties, "\n")}});
    link_within(folder / "subsystem", root_ + "/sys/bus/usb");
    link_within(fs::path(root_) / "sys/bus/usb/devices" / folder.filename(), folder);
    properties.insert(properties.end(), {"DEVPATH=" + path, "SUBSYSTEM=usb"});
}

void Sysfs::add(const Address& address, const Descriptors& descriptors) {
    auto& [device, interface] = announced_[address.name()];
    device = write_device(address, descriptors.speed, descriptors.cached());
    interface = write_interface(address, descriptors);
    publish(path_of(address), device);
    publish(interface_path_of(address), interface);
    announce("add", device);
    announce("add", interface);
    announce("bind", device);
}

void Sysfs::remove(const Address& address) {
    const fs::path folder = root_ + "/sys" + path_of(address);
    const std::string listed = root_ + "/sys/bus/usb/devices/" + address.name();
    fs::remove(listed + ":1.0");
    fs::remove(listed);
    fs::remove(fmt::format("{}/sys/dev/char/{}:{}", root_, usb_major, address.minor()));
    fs::remove(root_ + address.node());
    fs::remove_all(folder);
    present_.erase(address.name());

    const auto [device, interface] = announced_.extract(address.name()).mapped();
    announce("remove", interface);
    announce("unbind", device);
    announce("remove", device);
}

void Sysfs::announce(std::string_view action, const Properties& properties) {
    Properties event{fmt::format("ACTION={}", action), fmt::format("SEQNUM={}", ++events_)};
    event.insert(event.end(), properties.begin(), properties.end());
    const Bytes message = udev_message(event);
    for (const auto& entry : fs::directory_iterator(root_)) {
        if (entry.path().filename().string().starts_with("event")) send_to_monitor(entry.path(), message);
    }
}

void Sysfs::set_claimed(const Address& address, bool claimed) const {
    const fs::path driver = root_ + "/sys" + interface_path_of(address) + "/driver";
    if (claimed) return link_within(driver, root_ + "/sys/bus/usb/drivers/usbfs");
    fs::remove(driver);
}

void Sysfs::set_node(const Address& address, const std::string& terminal, NodeAccess access) const {
    const fs::path node = root_ + address.node();
    fs::permissions(terminal, static_cast<fs::perms>(access == NodeAccess::Denied ? 0444 : 0660));
    if (access == NodeAccess::Absent) {
        fs::remove(node);
    } else if (!fs::is_symlink(node)) {
        link(node, terminal);
    }
}

std::string Sysfs::refusals(std::size_t port) const {
    return fmt::format("{}{}/{}", root_, preload::refusals_folder, port);
}

void Sysfs::link_refusals(const Address& address, std::size_t port) const {
    link(root_ + preload::refusals_folder + address.node(), refusals(port));
}

}  // namespace tpud::emulator
