#pragma once

#include <cstdint>

#include "lib/base/bytes.hpp"
#include "lib/base/error.hpp"

namespace tpud::emulator {

enum class Speed { High, Super };
constexpr auto names_of(Speed) { return names("high", "super"); }

constexpr std::size_t bulk_packet_size(Speed speed) { return speed == Speed::Super ? 1024 : 512; }

namespace endpoint {
inline constexpr std::uint8_t in = 0x80;
inline constexpr std::uint8_t control = 0x00;
inline constexpr std::uint8_t payloads = 0x01;
inline constexpr std::uint8_t outputs = 0x81;
inline constexpr std::uint8_t events = 0x82;
inline constexpr std::uint8_t notices = 0x83;
}  // namespace endpoint

/// The setup packet of a control transfer.
struct Setup {
    enum class Kind { Standard, Class, Vendor, Reserved };

    std::uint8_t request_type = 0;
    std::uint8_t request = 0;
    std::uint16_t value = 0;
    std::uint16_t index = 0;
    std::uint16_t length = 0;

    Kind kind() const { return static_cast<Kind>((request_type >> 5) & 3); }
    bool to_interface() const { return (request_type & 0x1f) == 1; }
    bool is_in() const { return (request_type & endpoint::in) != 0; }
};

/// How a transfer ended. `Gone` is an unplug, or an endpoint shut down under the transfer.
enum class Outcome { Done, Stalled, Overflow, Error, Cancelled, Gone };
constexpr auto names_of(Outcome) { return names("done", "stalled", "overflow", "error", "cancelled", "gone"); }

struct Transfer {
    /// The rig's name for it.
    std::uint64_t id = 0;
    std::uint8_t endpoint = endpoint::control;
    Setup setup;
    /// The most that an incoming transfer can take.
    std::size_t room = 0;
    /// The bytes that have crossed the bus once the transfer has ended; until then, also those that are to go out.
    Bytes data;

    bool is_in() const { return endpoint == endpoint::control ? setup.is_in() : (endpoint & endpoint::in) != 0; }
};

inline std::uint64_t from_little_endian(ByteView bytes) {
    std::uint64_t value = 0;
    for (std::size_t i = bytes.size(); i-- > 0;) value = value << 8 | bytes[i];
    return value;
}

inline Bytes to_little_endian(std::uint64_t value, std::size_t size) {
    Bytes bytes(size);
    for (std::size_t i = 0; i < size; ++i) bytes[i] = static_cast<std::uint8_t>(value >> (8 * i));
    return bytes;
}

/// A rule of the device. The stick catches a broken one, stalls the transfer and fails the emulator.
template <typename... Args>
void rule(bool kept, fmt::format_string<const Args&...> complaint, const Args&... args) {
    if (!kept) fail(Status::FailedPrecondition, complaint, args...);
}

}  // namespace tpud::emulator
