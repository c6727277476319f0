#pragma once

#include "lib/model/model.hpp"
#include "lib/rpc/json_writer.hpp"

namespace tpud::model {

/// Writes `inputs`, `outputs` and `cpu_operators` into the open object.
///
/// A tensor has `name`, `dtype`, `shape`, `quantization` (null, or `scale` and `zero_point`) and `state`. A state
/// output also has `state_of`, the index of its input.
void describe(JsonWriter& json, const Model& model);

/// Writes `quantization` into the open object.
void describe(JsonWriter& json, const std::optional<Quantization>& quantization);

}  // namespace tpud::model
