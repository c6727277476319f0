#include "lib/tensor/npy.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>

#include "lib/base/error.hpp"
#include "lib/base/text.hpp"

namespace tpud::npy {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

/// NumPy's code for each DType.
constexpr auto type_codes = names("b1", "u1", "i1", "i2", "i4", "i8", "f2", "", "f4", "f8");

/// Reads the header, which is a Python dictionary.
class Literal {
public:
    explicit Literal(std::string_view text) : rest_(text) {}

    bool take(std::string_view token) {
        skip_space();
        if (!rest_.starts_with(token)) return false;
        rest_.remove_prefix(token.size());
        return true;
    }

    void expect(std::string_view token) {
        if (!take(token)) malformed();
    }

    std::string_view string() {
        const char delimiter = take("\"") ? '"' : '\'';
        if (delimiter == '\'') expect("'");
        const std::size_t end = rest_.find(delimiter);
        if (end == std::string_view::npos) malformed();
        const std::string_view text = rest_.substr(0, end);
        rest_.remove_prefix(end + 1);
        return text;
    }

    bool boolean() {
        if (take("True")) return true;
        expect("False");
        return false;
    }

    Shape shape() {
        std::vector<std::int64_t> dims;
        expect("(");
        while (!take(")")) {
            std::int64_t dim = 0;
            const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), dim);
            if (error != std::errc{} || dim < 0) malformed();
            rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
            dims.push_back(dim);
            take("L");  // As Python 2 wrote them.
            take(",");
        }
        return Shape(dims);
    }

    [[noreturn]] void malformed() const {
        fail(Status::InvalidArgument, "the .npy header is malformed at {}", quote(rest_));
    }

private:
    void skip_space() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

    std::string_view rest_;
};

DType dtype_of(std::string_view descr) {
    std::string_view code = descr;
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    const auto* found = std::ranges::find(type_codes, code);
    if (code.empty() || found == type_codes.end()) {
        fail(Status::InvalidArgument,
             "the .npy file's type {} is not supported: save it as bool, uint8, int8 to int64, or float16 to float64",
             quote(descr));
    }
    return static_cast<DType>(found - type_codes.begin());
}

Header parse_dictionary(Literal literal) {
    std::optional<std::string_view> descr;
    std::optional<bool> fortran_order;
    std::optional<Shape> shape;
    literal.expect("{");
    while (!literal.take("}")) {
        const std::string_view key = literal.string();
        literal.expect(":");
        if (key == "descr") {
            if (literal.take("[")) fail(Status::InvalidArgument, "the .npy file holds records, not plain numbers");
            descr = literal.string();
        } else if (key == "fortran_order") {
            fortran_order = literal.boolean();
        } else if (key == "shape") {
            shape = literal.shape();
        } else {
            fail(Status::InvalidArgument, "the .npy header has an unknown key {}", quote(key));
        }
        literal.take(",");
    }
    if (!descr || !fortran_order || !shape) {
        fail(Status::InvalidArgument, "the .npy header lacks one of descr, fortran_order and shape");
    }
    const DType dtype = dtype_of(*descr);
    const auto long_axes = std::ranges::count_if(shape->dims(), [](std::int64_t dim) { return dim > 1; });
    return {.spec = {dtype, *shape},
            .big_endian = descr->starts_with('>') && size_of(dtype) > 1,
            .fortran_order = *fortran_order && long_axes > 1};
}

Tensor to_row_major(const TensorSpec& spec, ByteView column_major) {
    const std::size_t width = size_of(spec.dtype);
    const std::size_t rank = spec.shape.rank();
    std::array<std::size_t, Shape::max_rank + 1> stride{width};
    for (std::size_t axis = 0; axis < rank; ++axis) {
        stride[axis + 1] = stride[axis] * static_cast<std::size_t>(spec.shape[axis]);
    }
    return Tensor::make(spec, [&](MutableByteView out) {
        std::array<std::int64_t, Shape::max_rank> position{};
        std::size_t from = 0;
        for (std::size_t to = 0; to < out.size(); to += width) {
            std::memcpy(&out[to], &column_major[from], width);
            for (std::size_t axis = rank; axis-- > 0;) {
                from += stride[axis];
                if (++position[axis] < spec.shape[axis]) break;
                position[axis] = 0;
                from -= stride[axis + 1];
            }
        }
    });
}

}  // namespace

bool has_magic(ByteView file) { return text_of(file).starts_with(magic); }

Header parse_header(ByteView start) {
    if (!has_magic(start)) fail(Status::InvalidArgument, "not a .npy file");
    const auto need = [&](std::size_t size) {
        if (start.size() < size) fail(Status::InvalidArgument, "the .npy file is truncated within its header");
    };
    constexpr std::size_t length_offset = magic.size() + 2;
    need(length_offset);
    const unsigned version = start[magic.size()];
    if (version < 1 || version > 3) fail(Status::InvalidArgument, ".npy version {} is not supported", version);

    const std::size_t text_offset = length_offset + (version == 1 ? 2 : 4);
    need(text_offset);
    std::uint32_t length = 0;
    std::memcpy(&length, &start[length_offset], text_offset - length_offset);
    if (length > max_header_bytes - text_offset) {
        fail(Status::InvalidArgument, "the .npy header is over the limit of {} bytes", max_header_bytes);
    }
    need(text_offset + length);

    Header header = parse_dictionary(Literal(text_of(start.subspan(text_offset, length))));
    header.data_offset = text_offset + length;
    return header;
}

void check_data_size(const Header& header, std::uint64_t bytes) {
    if (bytes != header.spec.byte_size()) {
        fail(Status::InvalidArgument, "the .npy file {}: {} takes {}, and it has {}",
             bytes < header.spec.byte_size() ? "is truncated" : "goes on after its array", to_string(header.spec),
             counted(header.spec.byte_size(), "byte"), bytes);
    }
}

void swap_bytes(DType dtype, MutableByteView elements) {
    const std::size_t width = size_of(dtype);
    for (std::size_t at = 0; at + width <= elements.size(); at += width) {
        std::ranges::reverse(elements.subspan(at, width));
    }
}

Tensor read(Bytes file) {
    const Header header = parse_header(file);
    const auto storage = std::make_shared<Bytes>(std::move(file));
    const MutableByteView data = MutableByteView(*storage).subspan(header.data_offset);
    check_data_size(header, data.size());
    if (header.big_endian) swap_bytes(header.spec.dtype, data);
    return header.fortran_order ? to_row_major(header.spec, data) : Tensor{header.spec, data, storage};
}

Bytes header_for(const TensorSpec& spec) {
    const std::string_view code = type_codes[static_cast<std::size_t>(spec.dtype)];
    if (code.empty()) fail(Status::InvalidArgument, "a .npy file cannot hold {}", name_of(spec.dtype));
    const std::string dims = to_string(spec.shape);
    std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   size_of(spec.dtype) == 1 ? '|' : '<', code, dims.substr(1, dims.size() - 2),
                                   spec.shape.rank() == 1 ? "," : "");

    constexpr std::size_t alignment = 64;
    constexpr std::size_t preamble = magic.size() + 4;
    text.append(alignment - 1 - (preamble + text.size()) % alignment, ' ').push_back('\n');
    const std::string header = std::string(magic) +
                               std::string{1, 0, static_cast<char>(text.size()), static_cast<char>(text.size() >> 8)} +
                               text;
    return {header.begin(), header.end()};
}

Bytes write(const Tensor& tensor) {
    Bytes file = header_for(tensor.spec);
    file.insert(file.end(), tensor.bytes.begin(), tensor.bytes.end());
    return file;
}

}  // namespace tpud::npy
