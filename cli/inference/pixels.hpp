#pragma once

#include "cli/image/image.hpp"
#include "lib/client/model.hpp"

namespace tpud::cli {

/// One number for all channels, or one each for red, green and blue.
struct PerChannel {
    std::vector<double> numbers;

    double at(std::size_t channel, double absent) const {
        return numbers.empty() ? absent : numbers[channel % numbers.size()];
    }
};

/// From a command line: "127.5" or "123.7,116.3,103.5".
void read_value(std::string_view text, PerChannel& value);

/// The real number that a model was trained to see for a pixel's value: (value - mean) / deviation.
struct Normalization {
    PerChannel mean;
    PerChannel deviation;

    bool given() const { return !mean.numbers.empty() || !deviation.numbers.empty(); }
};

/// Turns image files into one input of a model. Thread-safe.
///
/// With no Normalization, 0 to 255 is spread over the whole of the input's type. That is exact for the usual ranges,
/// whichever a model has, because the converter chose the input's scale to cover that same range.
class PixelMapper {
public:
    /// Throws if the input cannot take an image.
    PixelMapper(const client::TensorInfo& input, const Normalization& normalization);

    Tensor map(ByteView file) const;

private:
    TensorSpec spec_;
    image::Size size_;
    std::size_t channels_ = 0;
    /// The element for each channel and value.
    Tensor table_;
};

/// Whether an input's real range is 0 to 1, -1 to 1 or 0 to 255, so that it needs no Normalization.
bool has_usual_pixel_range(const client::TensorInfo& input);

}  // namespace tpud::cli
