#pragma once

#include <map>

#include "lib/base/unique_fd.hpp"
#include "tests/emulator/device/descriptors.hpp"
#include "tests/emulator/rigs/rig.hpp"

namespace tpud::emulator {

/// A device's place on a bus, from one enumeration to the next.
struct Address {
    unsigned bus = 0;
    /// The ports that lead to it, such as "1.4". Empty for a root hub.
    std::string chain;
    unsigned number = 0;

    /// The kernel's name for the device, such as "2-1.4".
    std::string name() const;
    std::string node() const;
    unsigned minor() const { return (bus - 1) * 128 + number - 1; }
};

/// The files of a testbed, laid out as Linux shows one xHCI controller: USB 2 on bus 1, and USB 3 on bus 2.
class Sysfs {
public:
    explicit Sysfs(std::string root);

    /// Picks a fresh device number, and adds any hubs that the chain passes through.
    Address assign(const std::string& chain, Speed speed);
    void add(const Address& address, const Descriptors& descriptors);
    void remove(const Address& address);

    /// Shows interface 0 as bound to usbfs, or as free. As in Linux, this sends no event.
    void set_claimed(const Address& address, bool claimed) const;
    /// Makes the node a link to `terminal`, or takes it away.
    void set_node(const Address& address, const std::string& terminal, NodeAccess access) const;
    /// The file whose size is how many opens of the stick in port `port` are to fail.
    std::string refusals(std::size_t port) const;
    void link_refusals(const Address& address, std::size_t port) const;

private:
    using Properties = std::vector<std::string>;

    Address next_address(unsigned bus, const std::string& chain);
    void add_hub(unsigned bus, const std::string& chain);
    Properties write_device(const Address& address, Speed speed, const Bytes& descriptors) const;
    Properties write_interface(const Address& address, const Descriptors& descriptors) const;
    void publish(const std::string& path, Properties& properties) const;
    void announce(std::string_view action, const Properties& properties);

    std::string root_;
    /// The last device number given out on each bus.
    std::map<unsigned, unsigned> last_number_;
    /// Every device that is present, by name.
    std::map<std::string, Address> present_;
    /// What udev knows about each stick and its interface, by the stick's name.
    std::map<std::string, std::pair<Properties, Properties>> announced_;
    std::uint64_t events_ = 0;
};

}  // namespace tpud::emulator
