#include "lib/tensor/json_encode.hpp"

#include <algorithm>

#include "lib/base/base64.hpp"
#include "lib/tensor/element.hpp"

namespace tpud {
namespace {

/// Models mostly give bytes. Looking their text up is several times faster than branching on the number of digits.
template <typename T>
void encode_byte_values(JsonWriter& json, ByteView bytes) {
    struct Text {
        std::array<char, 7> letters;
        std::uint8_t size;
    };
    static const auto texts = [] {
        std::array<Text, 256> all{};
        for (std::uint8_t byte = 0; Text & each : all) {
            const std::string text = JsonWriter().value(element::load<T>({&byte, 1}, 0)).text() + ',';
            each.size = static_cast<std::uint8_t>(text.copy(each.letters.data(), text.size()));
            ++byte;
        }
        return all;
    }();

    constexpr std::size_t step = 1 * KiB;
    for (std::array<char, step * sizeof(Text)> list{}; !bytes.empty();
         bytes = bytes.subspan(std::min(step, bytes.size()))) {
        std::size_t size = 0;
        for (const std::uint8_t byte : bytes.first(std::min(step, bytes.size()))) {
            std::memcpy(&list[size], &texts[byte], sizeof(Text));
            size += texts[byte].size;
        }
        json.raw({list.data(), size - 1});
    }
}

template <typename T>
void encode_values(JsonWriter& json, ByteView bytes) {
    if constexpr (sizeof(T) == 1) {
        encode_byte_values<T>(json, bytes);
    } else {
        for (std::size_t i = 0; i < bytes.size() / sizeof(T); ++i) json.value(element::load<T>(bytes, i));
    }
}

}  // namespace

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
        json.array(
            [&] { element::visit(tensor.spec.dtype, [&]<typename T>(T) { encode_values<T>(json, tensor.bytes); }); });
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
