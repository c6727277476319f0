#include "tests/emulator/device/descriptors.hpp"

namespace tpud::emulator {
namespace {

constexpr std::uint8_t low(std::size_t word) { return word & 0xff; }
constexpr std::uint8_t high(std::size_t word) { return (word >> 8) & 0xff; }

void append(Bytes& bytes, const Bytes& more) { bytes.insert(bytes.end(), more.begin(), more.end()); }

}  // namespace

Descriptors::Descriptors(Mode mode, Speed link)
    : speed(link),
      vendor(0x1a6e),
      product(0x089a),
      interface_class(0xfe),
      interface_subclass(1),
      interface_protocol(2) {
    if (mode == Mode::Bootloader) return;
    vendor = 0x18d1;
    product = 0x9302;
    interface_class = interface_subclass = interface_protocol = 0xff;
    for (const std::uint8_t address : {0x01, 0x02, 0x03, 0x81, 0x82}) {
        endpoints.push_back({address, EndpointInfo::Type::Bulk, static_cast<std::uint16_t>(bulk_packet_size(link)), 0});
    }
    endpoints.push_back({endpoint::notices, EndpointInfo::Type::Interrupt, 64, 1});
}

Bytes Descriptors::device() const {
    Bytes bytes = speed == Speed::Super ? Bytes{18, 1, 0x10, 3, 0, 0, 0, 9} : Bytes{18, 1, 0x10, 2, 0, 0, 0, 64};
    append(bytes, {low(vendor), high(vendor), low(product), high(product), 0, 1, 0, 0, 0, 1});
    return bytes;
}

Bytes Descriptors::configuration() const {
    Bytes body{9, 4, 0, 0, low(endpoints.size()), interface_class, interface_subclass, interface_protocol, 0};
    for (const auto& [address, type, packet_size, interval] : endpoints) {
        append(body, {7, 5, address, static_cast<std::uint8_t>(type), low(packet_size), high(packet_size), interval});
        if (speed != Speed::Super) continue;
        append(body, type == EndpointInfo::Type::Bulk ? Bytes{6, 0x30, 15, 0, 0, 0} : Bytes{6, 0x30, 0, 0, 4, 0});
    }
    // The bootloader's DFU descriptor: upload and download, a detach timeout of 1 s, blocks of 256 bytes.
    if (endpoints.empty()) append(body, {9, 0x21, 7, low(1000), high(1000), low(256), high(256), 1, 1});

    const std::size_t total = 9 + body.size();
    const std::uint8_t power = speed == Speed::Super && !endpoints.empty() ? 0x0c : 0x31;
    Bytes bytes{9, 2, low(total), high(total), 1, 1, 0, 0xc0, power};
    append(bytes, body);
    return bytes;
}

Bytes Descriptors::cached() const {
    Bytes bytes = device();
    append(bytes, configuration());
    return bytes;
}

std::optional<Bytes> Descriptors::find(std::uint16_t type_and_index) const {
    switch (type_and_index) {
    case 0x0100: return device();
    case 0x0200: return configuration();
    case 0x0300: return Bytes{4, 3, 0x09, 0x04};  // The list of languages
    case 0x0600:                                  // The device qualifier
        if (speed == Speed::Super) return std::nullopt;
        return Bytes{10, 6, 0x10, 2, 0, 0, 0, 64, 1, 0};
    case 0x0f00: return Bytes{5, 15, 22, 0, 2, 7, 16, 2, 2, 0, 0, 0, 10, 16, 3, 0, 12, 0, 2, 0, 0, 0};  // BOS
    default: return std::nullopt;
    }
}

std::string Descriptors::id() const { return fmt::format("{:04x}:{:04x}", vendor, product); }

}  // namespace tpud::emulator
