#pragma once

#include <array>

#include "lib/base/bytes.hpp"

namespace tpud::coral {

constexpr std::array<std::uint8_t, 8> to_little_endian(std::uint64_t value) {
    std::array<std::uint8_t, 8> bytes{};
    for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::uint8_t>(value >> (8 * i));
    return bytes;
}

/// Of up to 8 bytes.
constexpr std::uint64_t from_little_endian(ByteView bytes) {
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < bytes.size(); ++i) value |= std::uint64_t{bytes[i]} << (8 * i);
    return value;
}

}  // namespace tpud::coral
