#include "lib/tensor/tensor.hpp"

#include <bit>
#include <utility>

#include "lib/base/error.hpp"
#include "lib/base/text.hpp"

namespace tpud {

static_assert(std::endian::native == std::endian::little, "tensors are used in place, and are little-endian");

std::string to_string(const TensorSpec& spec) { return std::string(name_of(spec.dtype)) + to_string(spec.shape); }

Tensor Tensor::view(const TensorSpec& spec, ByteView bytes, std::shared_ptr<const void> owner) {
    if (bytes.size() != spec.byte_size()) {
        fail(Status::InvalidArgument, "{} takes {}, not {}", to_string(spec), counted(spec.byte_size(), "byte"),
             bytes.size());
    }
    return {spec, bytes, std::move(owner)};
}

Tensor Tensor::adopt(const TensorSpec& spec, Bytes bytes) {
    const auto storage = std::make_shared<const Bytes>(std::move(bytes));
    return view(spec, *storage, storage);
}

Tensor Tensor::row(std::size_t index) const {
    const TensorSpec slice{spec.dtype, spec.shape.row()};
    if (std::cmp_greater_equal(index, spec.shape[0])) {
        fail(Status::OutOfRange, "{} has no row {}", to_string(spec), index);
    }
    const std::size_t size = slice.byte_size();
    return {slice, bytes.subspan(index * size, size), owner};
}

}  // namespace tpud
