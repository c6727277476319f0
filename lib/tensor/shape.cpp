#include "lib/tensor/shape.hpp"

#include <algorithm>
#include <limits>

#include "lib/base/error.hpp"

namespace tpud {
namespace {

/// Leaves room to multiply by the widest element's size.
constexpr std::int64_t max_elements = std::numeric_limits<std::ptrdiff_t>::max() / 8;

}  // namespace

Shape::Shape(std::span<const std::int64_t> dims) : rank_(dims.size()) {
    if (rank_ > max_rank) {
        fail(Status::InvalidArgument, "a shape has {} dimensions, and the limit is {}", rank_, max_rank);
    }
    std::ranges::copy(dims, dims_.begin());

    // Zeros count as ones, so that every part of the shape is within the limit too.
    std::int64_t product = 1;
    for (const std::int64_t dim : dims) {
        if (dim < unknown) fail(Status::InvalidArgument, "shape {} has a negative dimension", to_string(*this));
        if (__builtin_mul_overflow(product, std::max<std::int64_t>(dim, 1), &product) || product > max_elements) {
            fail(Status::InvalidArgument, "shape {} has too many elements", to_string(*this));
        }
    }
}

bool Shape::is_known() const { return std::ranges::count(dims(), unknown) == 0; }

std::size_t Shape::elements() const {
    std::size_t product = 1;
    for (const std::int64_t dim : dims()) {
        if (dim == unknown) fail(Status::InvalidArgument, "shape {} has an unknown dimension", to_string(*this));
        product *= static_cast<std::size_t>(dim);
    }
    return product;
}

Shape Shape::stacked(std::int64_t count) const {
    std::array<std::int64_t, max_rank + 1> longer{count};
    std::ranges::copy(dims(), longer.begin() + 1);
    return Shape(std::span(longer).first(rank_ + 1));
}

Shape Shape::row() const {
    if (rank_ == 0) fail(Status::InvalidArgument, "a scalar has no first dimension to slice along");
    return Shape(dims().subspan(1));
}

std::string to_string(const Shape& shape) {
    std::string text = "[";
    for (const std::int64_t dim : shape.dims()) {
        if (text.size() > 1) text += ", ";
        text += std::to_string(dim);
    }
    return text + "]";
}

}  // namespace tpud
