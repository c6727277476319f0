#pragma once

#include "cli/image/image.hpp"
#include "lib/model/model.hpp"

namespace tpud::cli {

/// The real number that a model was trained to see for a pixel's value: (value - mean) / deviation.
/// Each list has one number, or one for each channel.
struct Normalization {
    std::vector<double> mean;
    std::vector<double> deviation;

    bool given() const { return !mean.empty() || !deviation.empty(); }
};

/// Turns image files into one input of a model. Thread-safe.
///
/// With no Normalization, 0 to 255 is spread over the whole of the input's type. That is exact for the usual ranges,
/// whichever a model has, because the converter chose the input's scale to cover that same range.
class PixelMapper {
public:
    /// Throws if the input cannot take an image.
    PixelMapper(const model::TensorInfo& input, const Normalization& normalization);

    Tensor map(ByteView file) const;

private:
    TensorSpec spec_;
    image::Size size_;
    std::size_t channels_ = 0;
    /// The element for each channel and value.
    Tensor table_;
};

/// Whether an input's real range is 0 to 1, -1 to 1 or 0 to 255, so that it needs no Normalization.
bool has_usual_pixel_range(const model::TensorInfo& input);

}  // namespace tpud::cli
