#pragma once

#include "lib/tensor/tensor.hpp"

namespace tpud {

/// Floats round to nearest, and integers wrap. A float becomes an integer by truncation, saturating, with NaN as 0.
/// A tensor that already has the type is shared, not copied.
Tensor cast(const Tensor& tensor, DType dtype);

/// round(value / scale) + zero_point, with ties away from zero as in TensorFlow Lite, saturating. NaN counts as 0.
/// Throws unless `dtype` is an integer type and the scale is positive and finite.
Tensor quantize(const Tensor& tensor, DType dtype, Quantization quantization);

/// The same two, into memory that has exactly the result's size.
void cast_into(const Tensor& tensor, DType dtype, MutableByteView to);
void quantize_into(const Tensor& tensor, DType dtype, Quantization quantization, MutableByteView to);

/// The real numbers that a tensor stands for, as float32.
Tensor dequantize(const Tensor& tensor, Quantization quantization);

}  // namespace tpud
