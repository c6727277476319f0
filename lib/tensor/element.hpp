#pragma once

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "lib/base/bytes.hpp"
#include "lib/tensor/dtype.hpp"

/// Single elements, for code that is generic over DType. Whole tensors are converted by convert.hpp.
namespace tpud::element {

/// IEEE 754 binary16.
struct Float16 {
    std::uint16_t bits;

    /// Rounds to nearest, ties to even.
    static Float16 from(float value) {
        const auto raw = std::bit_cast<std::uint32_t>(value);
        const std::uint32_t magnitude = raw & 0x7fff'ffff;
        std::uint32_t half = 0;
        if (magnitude >= 0x4780'0000) {  // 65536 and beyond
            half = magnitude > 0x7f80'0000 ? 0x7e00 : 0x7c00;
        } else if (magnitude < 0x3880'0000) {  // Subnormal: adding 0.5 makes the processor round at the right bit.
            half = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f00'0000;
        } else {
            half = (magnitude - 0x3800'0000 + 0xfff + ((magnitude >> 13) & 1)) >> 13;
        }
        return {static_cast<std::uint16_t>(half | ((raw >> 16) & 0x8000))};
    }

    float widen() const {
        const std::uint32_t shifted = (bits & 0x7fffU) << 13;
        const bool finite = shifted < 0x0f80'0000;
        const std::uint32_t magnitude =
            finite ? std::bit_cast<std::uint32_t>(std::bit_cast<float>(shifted) * 0x1p112F) : shifted | 0x7f80'0000;
        return std::bit_cast<float>(magnitude | ((bits & 0x8000U) << 16));
    }
};

/// The upper half of a float.
struct Bfloat16 {
    std::uint16_t bits;

    /// Rounds to nearest, ties to even.
    static Bfloat16 from(float value) {
        const auto raw = std::bit_cast<std::uint32_t>(value);
        const std::uint32_t rounded = std::isnan(value) ? raw | 0x0040'0000 : raw + 0x7fff + ((raw >> 16) & 1);
        return {static_cast<std::uint16_t>(rounded >> 16)};
    }

    float widen() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }
};

template <typename T>
concept Narrow = std::is_same_v<T, Float16> || std::is_same_v<T, Bfloat16>;

/// Calls `body` with a zero of the type that holds one element: `visit(dtype, [&]<typename T>(T) { ... })`.
decltype(auto) visit(DType dtype, auto&& body) {
    switch (dtype) {
    case DType::Bool: return body(bool{});
    case DType::Uint8: return body(std::uint8_t{});
    case DType::Int8: return body(std::int8_t{});
    case DType::Int16: return body(std::int16_t{});
    case DType::Int32: return body(std::int32_t{});
    case DType::Int64: return body(std::int64_t{});
    case DType::Float16: return body(Float16{});
    case DType::Bfloat16: return body(Bfloat16{});
    case DType::Float32: return body(float{});
    case DType::Float64: break;
    }
    return body(double{});
}

/// An element as a type that has arithmetic.
template <typename T>
auto widen(T value) {
    if constexpr (Narrow<T>) {
        return value.widen();
    } else {
        return value;
    }
}

/// Element `index` of an array of T, widened.
template <typename T>
auto load(ByteView bytes, std::size_t index) {
    if constexpr (std::is_same_v<T, bool>) {
        return bytes[index] != 0;
    } else {
        T value;
        std::memcpy(&value, bytes.data() + index * sizeof(T), sizeof(T));
        return widen(value);
    }
}

template <typename T>
void store(MutableByteView bytes, std::size_t index, T value) {
    std::memcpy(bytes.data() + index * sizeof(T), &value, sizeof(T));
}

/// Rounds to odd, after which rounding to a Narrow type gives what one direct rounding would.
inline float round_to_odd(double value) {
    const auto nearest = static_cast<float>(value);
    if (nearest == value || !std::isfinite(nearest)) return nearest;
    const std::uint32_t away_from_zero = std::abs(nearest) > std::abs(value) ? 1 : 0;
    return std::bit_cast<float>((std::bit_cast<std::uint32_t>(nearest) - away_from_zero) | 1);
}

/// As static_cast, except that a float which does not fit an integer saturates, and NaN becomes 0.
template <typename To, typename From>
To convert(From value) {
    if constexpr (Narrow<To>) {
        if constexpr (std::is_same_v<From, float> || sizeof(From) <= 2) {
            return To::from(static_cast<float>(value));
        } else {
            return To::from(round_to_odd(static_cast<double>(value)));
        }
    } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>) {
        using Limits = std::numeric_limits<To>;
        if (value >= static_cast<From>(Limits::max())) return Limits::max();
        if (value <= static_cast<From>(Limits::min())) return Limits::min();
        return std::isnan(value) ? To{0} : static_cast<To>(value);
    } else {
        return static_cast<To>(value);
    }
}

}  // namespace tpud::element
