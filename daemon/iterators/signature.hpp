#pragma once

#include <optional>
#include <vector>

#include "daemon/server/params.hpp"
#include "lib/tensor/tensor.hpp"

namespace tpud {

/// The types and shapes of an element's components. Dimensions may be unknown.
using Signature = std::vector<TensorSpec>;

/// From a call's `output_types` and `output_shapes`. Whichever is absent is taken from `fallback`.
Signature read_signature(const Params& params, const Signature& fallback = {});

/// Throws `InvalidArgument` unless some element could have both. `owner` is whose `actual` is, as in "the dataset".
void check_compatible(const Signature& declared, const Signature& actual, std::string_view owner);

}  // namespace tpud
