#pragma once

#include "lib/base/enum_names.hpp"
#include "lib/tensor/tensor.hpp"

namespace tpud {

/// Every element is exactly one of these: `Negative` and `Positive` are finite. In TensorFlow's order.
enum class ValueClass { NegativeInfinity, PositiveInfinity, Nan, Negative, Zero, Positive };

constexpr auto names_of(ValueClass) {
    return names("negative_infinity", "positive_infinity", "nan", "negative", "zero", "positive");
}

/// How many elements are of each ValueClass.
using TensorHealth = std::array<std::uint64_t, enum_names<ValueClass>.size()>;

/// Of the stored values: quantization is not undone.
TensorHealth health_of(const Tensor& tensor);

}  // namespace tpud
