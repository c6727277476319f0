#pragma once

#include <cstddef>
#include <cstdint>

#include "lib/base/enum_names.hpp"

namespace tpud {

/// The type of a tensor's elements, which are always little-endian.
enum class DType : std::uint8_t { Bool, Uint8, Int8, Int16, Int32, Int64, Float16, Bfloat16, Float32, Float64 };

constexpr auto names_of(DType) {
    return names("bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64");
}

constexpr std::size_t size_of(DType dtype) {
    constexpr std::array<std::uint8_t, enum_names<DType>.size()> sizes{1, 1, 1, 2, 4, 8, 2, 2, 4, 8};
    return sizes[static_cast<std::size_t>(dtype)];
}

constexpr bool is_integer(DType dtype) { return dtype >= DType::Uint8 && dtype <= DType::Int64; }
constexpr bool is_floating(DType dtype) { return dtype >= DType::Float16; }

/// How integers stand for real numbers: real = scale * (stored - zero_point).
struct Quantization {
    float scale = 1;
    std::int32_t zero_point = 0;

    bool operator==(const Quantization&) const = default;
};

}  // namespace tpud
