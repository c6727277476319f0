#include "lib/tensor/convert.hpp"

#include <utility>

#include "lib/base/error.hpp"
#include "lib/tensor/element.hpp"

namespace tpud {
namespace {

/// Views and `map` are taken by value so that the compiler can see that no store changes them, and vectorise.
template <typename From>
void map_elements(ByteView from, MutableByteView to, auto map) {
    const std::size_t count = from.size() / sizeof(From);
    for (std::size_t i = 0; i < count; ++i) element::store(to, i, map(element::load<From>(from, i)));
}

/// `Real` must hold every To, and every To less the zero point, exactly enough to round.
template <typename To, typename Real>
To quantize_one(Real value, Quantization quantization) {
    // Adding a hair less than a half rounds ties away from zero, and leaves the float just below a tie alone.
    constexpr Real nearly_half = Real{0.5} - std::numeric_limits<Real>::epsilon() / 4;
    const Real scaled = value / quantization.scale;
    const Real nudged = scaled + std::copysign(nearly_half, scaled);
    if constexpr (sizeof(To) <= 2 && std::is_same_v<Real, float>) {
        // No branch and no call, so that the common case vectorises.
        const auto low = static_cast<float>(std::numeric_limits<To>::min() - quantization.zero_point);
        const auto high = static_cast<float>(std::numeric_limits<To>::max() - quantization.zero_point);
        Real bounded = std::isnan(nudged) ? 0 : nudged;
        bounded = bounded < low ? low : bounded;
        bounded = bounded > high ? high : bounded;
        return static_cast<To>(static_cast<std::int32_t>(bounded) + quantization.zero_point);
    } else {
        return element::convert<To>((std::isnan(nudged) ? 0 : std::trunc(nudged)) + quantization.zero_point);
    }
}

template <typename From, typename To>
void quantize_elements(ByteView from, MutableByteView to, Quantization quantization) {
    if (!std::in_range<To>(quantization.zero_point)) {
        fail(Status::InvalidArgument, "cannot quantize: zero point {} does not fit the type", quantization.zero_point);
    }
    constexpr bool float_will_do = sizeof(To) <= 2 && (sizeof(From) <= 2 || std::is_same_v<From, float>);
    using Real = std::conditional_t<float_will_do, float, double>;
    map_elements<From>(from, to, [=](auto value) { return quantize_one<To>(static_cast<Real>(value), quantization); });
}

}  // namespace

Tensor cast(const Tensor& tensor, DType dtype) {
    if (tensor.spec.dtype == dtype) return tensor;
    return Tensor::make({dtype, tensor.spec.shape}, [&](MutableByteView to) { cast_into(tensor, dtype, to); });
}

void cast_into(const Tensor& tensor, DType dtype, MutableByteView to) {
    element::visit(tensor.spec.dtype, [&]<typename From>(From) {
        element::visit(dtype, [&]<typename To>(To) {
            map_elements<From>(tensor.bytes, to, [](auto value) { return element::convert<To>(value); });
        });
    });
}

Tensor quantize(const Tensor& tensor, DType dtype, Quantization quantization) {
    return Tensor::make({dtype, tensor.spec.shape},
                        [&](MutableByteView to) { quantize_into(tensor, dtype, quantization, to); });
}

void quantize_into(const Tensor& tensor, DType dtype, Quantization quantization, MutableByteView to) {
    if (!is_integer(dtype)) fail(Status::InvalidArgument, "cannot quantize to {}: not an integer type", name_of(dtype));
    if (!std::isfinite(quantization.scale) || quantization.scale <= 0) {
        fail(Status::InvalidArgument, "cannot quantize: scale {} is not a positive number", quantization.scale);
    }
    element::visit(tensor.spec.dtype, [&]<typename From>(From) {
        element::visit(dtype, [&]<typename To>(To) {
            if constexpr (std::is_integral_v<To> && !std::is_same_v<To, bool>) {
                quantize_elements<From, To>(tensor.bytes, to, quantization);
            }
        });
    });
}

Tensor dequantize(const Tensor& tensor, Quantization quantization) {
    return Tensor::make({DType::Float32, tensor.spec.shape}, [&](MutableByteView to) {
        element::visit(tensor.spec.dtype, [&]<typename From>(From) {
            using Real = std::conditional_t<sizeof(From) <= 2, float, double>;
            map_elements<From>(tensor.bytes, to, [=](auto value) {
                const Real steps = static_cast<Real>(value) - static_cast<Real>(quantization.zero_point);
                return static_cast<float>(steps * quantization.scale);
            });
        });
    });
}

}  // namespace tpud
