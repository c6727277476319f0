#include "lib/tensor/json_encode.hpp"

#include "lib/base/base64.hpp"
#include "lib/tensor/element.hpp"

namespace tpud {

void encode_spec(JsonWriter& json, const TensorSpec& spec) {
    json.field("dtype", spec.dtype).field("shape", spec.shape.dims());
}

void encode_tensor(JsonWriter& json, const Tensor& tensor, InlineEncoding encoding) {
    json.object([&] {
        encode_spec(json, tensor.spec);
        json.key(name_of(encoding));
        if (encoding == InlineEncoding::Base64) {
            json.raw('"' + to_base64(tensor.bytes) + '"');
            return;
        }
        json.array([&] {
            element::visit(tensor.spec.dtype, [&]<typename T>(T) {
                const std::size_t count = tensor.bytes.size() / sizeof(T);
                for (std::size_t i = 0; i < count; ++i) json.value(element::load<T>(tensor.bytes, i));
            });
        });
    });
}

std::size_t max_encoded_bytes(const TensorSpec& spec, InlineEncoding encoding) {
    constexpr std::size_t around_the_elements = 128;
    // The longest value of each type, with its comma.
    constexpr std::array<std::size_t, enum_names<DType>.size()> longest{6, 4, 5, 7, 12, 21, 16, 16, 16, 25};
    const std::size_t elements = std::min(spec.shape.elements(), std::numeric_limits<std::size_t>::max() / 32);
    return around_the_elements + (encoding == InlineEncoding::Base64
                                      ? (spec.byte_size() + 2) / 3 * 4
                                      : elements * longest[static_cast<std::size_t>(spec.dtype)]);
}

}  // namespace tpud
