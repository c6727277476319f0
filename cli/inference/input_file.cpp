#include "cli/inference/input_file.hpp"

#include <strings.h>

#include <algorithm>

#include "lib/base/error.hpp"
#include "lib/base/file.hpp"
#include "lib/base/text.hpp"
#include "lib/tensor/convert.hpp"
#include "lib/tensor/npy.hpp"

namespace tpud::cli {
namespace {

constexpr std::size_t max_input_bytes = 256 * MiB;

struct Signature {
    std::string_view format;
    std::size_t offset;
    std::string_view magic;
};

/// What people have in the same folders, or under the same names, as the files that we read.
constexpr std::array other_formats{
    Signature{"a HEIC image", 4, "ftyphei"},
    Signature{"a HEIF image", 4, "ftypmif"},
    Signature{"an AVIF image", 4, "ftypavi"},
    Signature{"a video", 4, "ftyp"},
    Signature{"a WebP image", 8, "WEBP"},
    Signature{"a GIF image", 0, "GIF8"},
    Signature{"a BMP image", 0, "BM"},
    Signature{"a TIFF image", 0, "II*"},
    Signature{"a ZIP or .npz archive", 0, "PK\3\4"},
};

bool has_extension(const std::string& path, std::string_view extension) {
    return path.size() > extension.size() &&
           ::strncasecmp(&path[path.size() - extension.size()], extension.data(), extension.size()) == 0;
}

bool is_named_as_encoded(const std::string& path) {
    return std::ranges::any_of(names(".jpg", ".jpeg", ".png", ".npy"),
                               [&](std::string_view extension) { return has_extension(path, extension); });
}

std::vector<std::int64_t> squeezed(const Shape& shape) {
    std::vector<std::int64_t> dims(shape.dims().begin(), shape.dims().end());
    std::erase(dims, 1);
    return dims;
}

/// Floats are real numbers, and are quantised. Integers are what the model stores.
Tensor fit_array(Tensor array, const client::TensorInfo& input) {
    const DType from = array.spec.dtype;
    const DType to = input.spec.dtype;
    const bool same_shape = squeezed(array.spec.shape) == squeezed(input.spec.shape);
    const bool convertible = from == to || (is_floating(from) && (is_floating(to) || input.quantization)) ||
                             (is_integer(from) && is_integer(to) && size_of(from) > size_of(to));
    if (!same_shape || !convertible) {
        fail(Status::InvalidArgument, "it holds {}, but input {} is {}", to_string(array.spec), quote(input.name),
             to_string(input.spec));
    }
    array.spec.shape = input.spec.shape;
    if (is_floating(from) && is_integer(to)) return quantize(array, to, *input.quantization);

    Tensor fitted = cast(array, to);
    if (is_integer(from) && !std::ranges::equal(cast(fitted, from).bytes, array.bytes)) {
        fail(Status::InvalidArgument, "it holds numbers that do not fit input {}, which is {}", quote(input.name),
             name_of(to));
    }
    return fitted;
}

[[noreturn]] void refuse(const std::string& path, ByteView file, const client::TensorInfo& input) {
    if (file.empty()) fail(Status::InvalidArgument, "it is empty");
    for (const auto& [format, offset, magic] : other_formats) {
        if (text_of(file).substr(std::min(offset, file.size())).starts_with(magic)) {
            fail(Status::InvalidArgument, "it is {}: convert it to JPEG, PNG or .npy", format);
        }
    }
    if (is_named_as_encoded(path))
        fail(Status::InvalidArgument, "it is not a JPEG, PNG or .npy file, despite its name");
    fail(Status::InvalidArgument, "it is not JPEG, PNG or .npy, and has {} where raw {} for input {} takes {}",
         counted(file.size(), "byte"), to_string(input.spec), quote(input.name), input.spec.byte_size());
}

}  // namespace

LoadedInput read_input(const std::string& path, const client::TensorInfo& input, const Normalization& normalization) {
    Bytes file = read_file(path, max_input_bytes);
    try {
        // First, because raw pixels can start as a JPEG file does.
        if (file.size() == input.spec.byte_size() && !is_named_as_encoded(path)) {
            return {Tensor::adopt(input.spec, std::move(file))};
        }
        if (npy::has_magic(file)) return {fit_array(npy::read(std::move(file)), input)};
        if (image::is_jpeg(file) || image::is_png(file)) return {PixelMapper(input, normalization).map(file), true};
        refuse(path, file, input);
    } catch (const Error& error) {
        throw error.within(fmt::format("cannot use {}", printable(path)));
    }
}

Tensor initial_value(const client::TensorInfo& input) {
    const std::int32_t start =
        input.spec.dtype == DType::Int8 && input.quantization ? input.quantization->zero_point : 0;
    return Tensor::adopt(input.spec, Bytes(input.spec.byte_size(), static_cast<std::uint8_t>(start)));
}

}  // namespace tpud::cli
