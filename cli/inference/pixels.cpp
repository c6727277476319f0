#include "cli/inference/pixels.hpp"

#include <algorithm>

#include "lib/base/error.hpp"
#include "lib/base/text.hpp"
#include "lib/options/command_line.hpp"
#include "lib/tensor/convert.hpp"
#include "lib/tensor/element.hpp"

namespace tpud::cli {
namespace {

constexpr std::size_t levels = 256;

Tensor make_table(const client::TensorInfo& input, const Normalization& normalization, std::size_t channels) {
    const DType dtype = input.spec.dtype;
    if (!normalization.given() && dtype != DType::Uint8 && dtype != DType::Int8) {
        fail(Status::InvalidArgument, "input {} is {}: say with --mean and --std how pixels become its values",
             quote(input.name), name_of(dtype));
    }
    if (normalization.mean.numbers.size() > channels || normalization.deviation.numbers.size() > channels) {
        fail(Status::InvalidArgument, "input {} is grey, so --mean and --std take one number", quote(input.name));
    }
    const double centre = !normalization.given() && dtype == DType::Int8 ? 128 : 0;
    const Tensor reals = Tensor::make({DType::Float32, {static_cast<std::int64_t>(channels), levels}}, [&](auto bytes) {
        for (std::size_t i = 0; i < channels * levels; ++i) {
            const double centred = static_cast<double>(i % levels) - normalization.mean.at(i / levels, centre);
            element::store(bytes, i, static_cast<float>(centred / normalization.deviation.at(i / levels, 1)));
        }
    });
    return normalization.given() && input.quantization && is_integer(dtype)
               ? quantize(reals, dtype, *input.quantization)
               : cast(reals, dtype);
}

/// By ITU-R BT.601, as JPEG has it.
std::uint8_t luma(const std::uint8_t* rgb) {
    return static_cast<std::uint8_t>((19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 0x8000) >> 16);
}

template <typename T>
void look_up(ByteView rgb, ByteView table, MutableByteView tensor, std::size_t channels) {
    const auto put = [=](std::size_t index, std::size_t entry) {
        std::memcpy(&tensor[index * sizeof(T)], &table[entry * sizeof(T)], sizeof(T));
    };
    for (std::size_t pixel = 0, at = 0; at < rgb.size(); ++pixel, at += image::Image::channels) {
        if (channels == 1) {
            put(pixel, luma(&rgb[at]));
        } else {
            for (std::size_t i = 0; i < image::Image::channels; ++i) put(at + i, i * levels + rgb[at + i]);
        }
    }
}

}  // namespace

void read_value(std::string_view text, PerChannel& value) {
    for (std::size_t start = 0, end = 0; end < text.size(); start = end + 1) {
        end = std::min(text.find(',', start), text.size());
        options::read_value(text.substr(start, end - start), value.numbers);
    }
    const bool finite = std::ranges::all_of(value.numbers, [](double number) { return std::isfinite(number); });
    if (!finite || (value.numbers.size() != 1 && value.numbers.size() != image::Image::channels)) {
        fail(Status::InvalidArgument, "{} is not one number, or three with commas between them", quote(text));
    }
}

PixelMapper::PixelMapper(const client::TensorInfo& input, const Normalization& normalization) : spec_(input.spec) {
    std::span<const std::int64_t> dims = spec_.shape.dims();
    if (dims.size() > 2 && dims[0] == 1) dims = dims.subspan(1);
    channels_ = dims.size() == 3 ? static_cast<std::size_t>(dims[2]) : 1;
    if (dims.size() < 2 || dims.size() > 3 || dims[0] == 1 || (channels_ != 1 && channels_ != 3)) {
        fail(Status::InvalidArgument, "it is an image, but input {} is {}, not [1, height, width, 1 or 3]",
             quote(input.name), to_string(spec_));
    }
    size_ = {static_cast<std::size_t>(dims[1]), static_cast<std::size_t>(dims[0])};
    table_ = make_table(input, normalization, channels_);
}

Tensor PixelMapper::map(ByteView file) const {
    const image::Image picture = image::load(file, size_);
    return Tensor::make(spec_, [&](MutableByteView tensor) {
        element::visit(spec_.dtype,
                       [&]<typename T>(T) { look_up<T>(picture.bytes(), table_.bytes, tensor, channels_); });
    });
}

bool has_usual_pixel_range(const client::TensorInfo& input) {
    if (!input.quantization) return true;
    const Quantization quantization = *input.quantization;
    const std::int64_t zero_level = std::int64_t{quantization.zero_point} + (input.spec.dtype == DType::Int8 ? 128 : 0);
    const auto spans = [&](float range) { return std::abs(quantization.scale * 255 / range - 1) < 0.02F; };
    return zero_level == 0 ? spans(1) || spans(255) : (zero_level == 127 || zero_level == 128) && spans(2);
}

}  // namespace tpud::cli
