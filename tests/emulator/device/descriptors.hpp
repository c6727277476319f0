#pragma once

#include <optional>

#include "tests/emulator/device/usb.hpp"

namespace tpud::emulator {

enum class Mode { Bootloader, Application };
constexpr auto names_of(Mode) { return names("bootloader", "application"); }

struct EndpointInfo {
    enum class Type : std::uint8_t { Control = 0, Bulk = 2, Interrupt = 3 };

    std::uint8_t address;
    Type type;
    std::uint16_t packet_size;
    std::uint8_t interval;
};

/// What a stick says about itself. It has one configuration, with one interface and no strings.
struct Descriptors {
    Descriptors(Mode mode, Speed link);

    Bytes device() const;
    Bytes configuration() const;
    /// The two together, as Linux keeps them.
    Bytes cached() const;
    /// The answer to GET_DESCRIPTOR with this wValue, if there is one.
    std::optional<Bytes> find(std::uint16_t type_and_index) const;
    /// As lsusb writes it: "18d1:9302".
    std::string id() const;

    Speed speed;
    std::uint16_t vendor;
    std::uint16_t product;
    std::uint8_t interface_class;
    std::uint8_t interface_subclass;
    std::uint8_t interface_protocol;
    std::vector<EndpointInfo> endpoints;
};

}  // namespace tpud::emulator
