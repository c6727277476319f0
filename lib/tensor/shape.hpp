#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

namespace tpud {

/// A tensor's dimensions, outermost first. Copying one never allocates.
///
/// The constructors refuse a shape whose size in bytes could overflow, so no arithmetic on one can.
class Shape {
public:
    static constexpr std::int64_t unknown = -1;
    static constexpr std::size_t max_rank = 8;

    /// A scalar's.
    Shape() = default;
    explicit Shape(std::span<const std::int64_t> dims);
    Shape(std::initializer_list<std::int64_t> dims) : Shape(std::span(dims.begin(), dims.size())) {}

    std::span<const std::int64_t> dims() const { return {dims_.data(), rank_}; }
    std::size_t rank() const { return rank_; }
    std::int64_t operator[](std::size_t axis) const { return dims_[axis]; }

    bool is_known() const;
    /// Throws if a dimension is unknown.
    std::size_t elements() const;

    /// The shape of `count` of these, stacked.
    Shape stacked(std::int64_t count) const;
    /// Without the first dimension. Throws for a scalar.
    Shape row() const;

    bool operator==(const Shape&) const = default;

private:
    std::array<std::int64_t, max_rank> dims_{};
    std::size_t rank_ = 0;
};

/// As in [1, 224, 224, 3].
std::string to_string(const Shape& shape);

}  // namespace tpud
