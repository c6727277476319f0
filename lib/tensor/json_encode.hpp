#pragma once

#include "lib/rpc/json_writer.hpp"
#include "lib/tensor/tensor.hpp"

namespace tpud {

/// The member that carries a tensor's elements.
enum class InlineEncoding { Values, Base64 };

constexpr auto names_of(InlineEncoding) { return names("values", "base64"); }

/// Writes `dtype` and `shape` into the open object.
void encode_spec(JsonWriter& json, const TensorSpec& spec);

/// Writes a whole object.
void encode_tensor(JsonWriter& json, const Tensor& tensor, InlineEncoding encoding = InlineEncoding::Values);

/// The most that encode_tensor() writes, for refusing a reply before building it.
std::size_t max_encoded_bytes(const TensorSpec& spec, InlineEncoding encoding);

}  // namespace tpud
