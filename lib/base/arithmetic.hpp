#pragma once

#include <concepts>

namespace tpud {

/// Division that rounds up, and cannot overflow.
template <std::unsigned_integral T>
constexpr T divide_up(T dividend, T divisor) {
    return dividend / divisor + (dividend % divisor != 0 ? 1 : 0);
}

}  // namespace tpud
