// The input is a .npy file.

#include "lib/tensor/npy.hpp"

#include <algorithm>

#include "tests/fuzz/target.hpp"

namespace tpud::fuzz {
namespace {

/// Where the file keeps the element that has this place in row-major order.
std::size_t place_in_file(const npy::Header& header, std::size_t place) {
    if (!header.fortran_order) return place;
    std::size_t column_major = 0;
    for (std::size_t axis = header.spec.shape.rank(); axis-- > 0;) {
        const auto length = static_cast<std::size_t>(header.spec.shape[axis]);
        column_major = column_major * length + place % length;
        place /= length;
    }
    return column_major;
}

void check_elements(const Tensor& tensor, const npy::Header& header, ByteView data) {
    const std::size_t width = size_of(header.spec.dtype);
    for (std::size_t at = 0; at < tensor.bytes.size(); ++at) {
        const std::size_t byte = header.big_endian ? width - 1 - at % width : at % width;
        require(tensor.bytes[at] == data[place_in_file(header, at / width) * width + byte],
                "the elements are the file's, little-endian and row-major");
    }
}

}  // namespace

void test_one(ByteView input) {
    Tensor tensor;
    if (!accepts([&] { tensor = npy::read(copy_of(input)); })) return;

    const npy::Header header = npy::parse_header(input.first(std::min(input.size(), npy::max_header_bytes)));
    require(tensor.spec == header.spec && tensor.bytes.size() == header.spec.byte_size(), "the header has the spec");
    check_elements(tensor, header, input.subspan(header.data_offset));

    const Tensor again = npy::read(npy::write(tensor));
    require(again.spec == tensor.spec && same(again.bytes, tensor.bytes), "what is written reads back the same");
}

}  // namespace tpud::fuzz
