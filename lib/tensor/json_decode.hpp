#pragma once

#include <nlohmann/json_fwd.hpp>

#include <initializer_list>

#include "lib/tensor/tensor.hpp"

namespace tpud {

/// A name such as "uint8".
DType decode_dtype(const nlohmann::json& name);

/// A list of dimensions, in which -1 is unknown.
Shape decode_shape(const nlohmann::json& dims);

/// The `dtype` and `shape` of a tensor, whose dimensions must all be known. Other keys are refused by name, unless
/// they are among `other_keys`.
TensorSpec decode_spec(const nlohmann::json& tensor, std::initializer_list<std::string_view> other_keys = {});

/// A tensor that carries its elements: `dtype`, `shape`, and one of `values` and `base64`.
Tensor decode_tensor(const nlohmann::json& tensor);

}  // namespace tpud
