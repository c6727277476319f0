#include "lib/tensor/json_decode.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <optional>
#include <utility>

#include "lib/base/base64.hpp"
#include "lib/base/error.hpp"
#include "lib/base/text.hpp"
#include "lib/tensor/element.hpp"

namespace tpud {
namespace {

using Json = nlohmann::json;

/// A value for an error message, short whatever its size.
std::string describe(const Json& value) {
    if (value.is_string()) return quote(value.get_ref<const std::string&>());
    return value.is_structured() ? fmt::format("an {}", value.type_name()) : value.dump();
}

template <typename T>
std::optional<T> to_integer(const Json& value) {
    const auto narrow = [](auto whole) {
        return std::in_range<T>(whole) ? std::optional(static_cast<T>(whole)) : std::nullopt;
    };
    if (const auto* whole = value.get_ptr<const std::uint64_t*>()) return narrow(*whole);
    if (value.is_number_integer()) return narrow(value.get<std::int64_t>());
    if (!value.is_number_float()) return std::nullopt;
    // Some encoders write 3 as 3.0. Past 2^53 the parser may already have rounded it.
    const auto real = value.get<double>();
    if (real != std::trunc(real) || std::abs(real) >= 0x1p53) return std::nullopt;
    return narrow(static_cast<std::int64_t>(real));
}

std::optional<bool> to_bool(const Json& value) {
    if (value.is_boolean()) return value.get<bool>();
    const auto number = to_integer<std::uint8_t>(value);
    return number && *number <= 1 ? std::optional(*number == 1) : std::nullopt;
}

template <typename T>
std::optional<T> to_floating(const Json& value) {
    using Limits = std::numeric_limits<float>;
    if (value.is_string()) {
        const auto& text = value.get_ref<const std::string&>();
        if (text == "NaN") return element::convert<T>(Limits::quiet_NaN());
        if (text == "Infinity") return element::convert<T>(Limits::infinity());
        if (text == "-Infinity") return element::convert<T>(-Limits::infinity());
    }
    if (!value.is_number()) return std::nullopt;
    const T rounded = element::convert<T>(value.get<double>());
    return std::isfinite(element::widen(rounded)) ? std::optional(rounded) : std::nullopt;
}

template <typename T>
std::optional<T> to_element(const Json& value) {
    if constexpr (std::is_same_v<T, bool>) {
        return to_bool(value);
    } else if constexpr (std::is_integral_v<T>) {
        return to_integer<T>(value);
    } else {
        return to_floating<T>(value);
    }
}

Tensor decode_values(const TensorSpec& spec, const Json& values) {
    if (!values.is_array()) fail(Status::InvalidArgument, "values must be a flat list, not {}", describe(values));
    if (!values.empty() && values.front().is_array()) {
        fail(Status::InvalidArgument, "values must be one flat list in row-major order, not nested lists");
    }
    if (values.size() != spec.shape.elements()) {
        fail(Status::InvalidArgument, "{} takes {}, not {}", to_string(spec), counted(spec.shape.elements(), "value"),
             values.size());
    }
    return Tensor::make(spec, [&](MutableByteView bytes) {
        element::visit(spec.dtype, [&]<typename T>(T) {
            for (std::size_t i = 0; const Json& value : values.get_ref<const Json::array_t&>()) {
                const std::optional<T> fitted = to_element<T>(value);
                if (!fitted) {
                    fail(Status::InvalidArgument, "values[{}] is {}, which does not fit {}", i, describe(value),
                         name_of(spec.dtype));
                }
                element::store(bytes, i++, *fitted);
            }
        });
    });
}

Tensor decode_base64(const TensorSpec& spec, const Json& text) {
    if (!text.is_string()) fail(Status::InvalidArgument, "base64 must be a string, not {}", describe(text));
    Tensor tensor = Tensor::adopt(spec, from_base64(text.get_ref<const std::string&>()));
    if (spec.dtype == DType::Bool && std::ranges::any_of(tensor.bytes, [](std::uint8_t byte) { return byte > 1; })) {
        fail(Status::InvalidArgument, "base64 holds a byte other than 0 and 1, which does not fit bool");
    }
    return tensor;
}

const Json& member(const Json& tensor, const char* key) {
    const auto found = tensor.find(key);
    if (found == tensor.end()) fail(Status::InvalidArgument, "a tensor needs a {}", key);
    return *found;
}

}  // namespace

DType decode_dtype(const Json& name) {
    const auto dtype = name.is_string() ? from_name<DType>(name.get_ref<const std::string&>()) : std::nullopt;
    if (!dtype) {
        fail(Status::InvalidArgument, "a dtype must be one of {}, not {}", join(enum_names<DType>), describe(name));
    }
    return *dtype;
}

Shape decode_shape(const Json& dims) {
    if (!dims.is_array()) fail(Status::InvalidArgument, "a shape must be a list of integers, not {}", describe(dims));
    // Before reading them: a message has room for millions, and this runs on the daemon's event loop.
    if (dims.size() > Shape::max_rank)
        fail(Status::InvalidArgument, "a shape has {} dimensions, and the limit is {}", dims.size(), Shape::max_rank);
    std::vector<std::int64_t> numbers;
    for (const Json& dim : dims) {
        const auto number = to_integer<std::int64_t>(dim);
        if (!number) fail(Status::InvalidArgument, "a shape's dimension must be an integer, not {}", describe(dim));
        numbers.push_back(*number);
    }
    return Shape(numbers);
}

TensorSpec decode_spec(const Json& tensor, std::initializer_list<std::string_view> other_keys) {
    if (!tensor.is_object()) {
        fail(Status::InvalidArgument, "a tensor must be an object with a dtype and a shape, not {}", describe(tensor));
    }
    for (const auto& [key, value] : tensor.get_ref<const Json::object_t&>()) {
        if (key != "dtype" && key != "shape" && std::ranges::find(other_keys, key) == other_keys.end()) {
            fail(Status::InvalidArgument, "a tensor has an unknown key {}", quote(key));
        }
    }
    const TensorSpec spec{decode_dtype(member(tensor, "dtype")), decode_shape(member(tensor, "shape"))};
    if (!spec.shape.is_known()) {
        fail(Status::InvalidArgument, "a tensor's shape {} has an unknown dimension", to_string(spec.shape));
    }
    return spec;
}

Tensor decode_tensor(const Json& tensor) {
    const TensorSpec spec = decode_spec(tensor, {"values", "base64"});
    const auto values = tensor.find("values");
    const auto base64 = tensor.find("base64");
    if ((values == tensor.end()) == (base64 == tensor.end())) {
        fail(Status::InvalidArgument, "a tensor needs exactly one of values and base64");
    }
    return values != tensor.end() ? decode_values(spec, *values) : decode_base64(spec, *base64);
}

}  // namespace tpud
