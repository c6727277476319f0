#include "cli/image/resize.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

namespace tpud::image {
namespace {

constexpr double lobes = 3;

/// Red, green, blue and a lane that is ignored, for one vector instruction.
using Pixel = float __attribute__((vector_size(4 * sizeof(float))));

double lanczos(double x) {
    if (x == 0) return 1;
    const double angle = std::numbers::pi * x;
    return lobes * std::sin(angle) * std::sin(angle / lobes) / (angle * angle);
}

/// The source samples that make one sample of the result.
struct Window {
    std::size_t first;
    std::vector<float> weights;
};

std::vector<Window> windows_for(std::size_t from, std::size_t to) {
    const double step = static_cast<double>(from) / static_cast<double>(to);
    const double spread = std::max(step, 1.0);
    std::vector<Window> windows(to);
    for (double centre = step / 2; Window & window : windows) {
        window.first = static_cast<std::size_t>(std::max(std::round(centre - lobes * spread), 0.0));
        const auto end = std::min(static_cast<std::size_t>(std::round(centre + lobes * spread)), from);
        window.weights.resize(end - window.first);
        float total = 0;
        for (std::size_t i = window.first; float& weight : window.weights) {
            weight = static_cast<float>(lanczos((static_cast<double>(i++) + 0.5 - centre) / spread));
            total += weight;
        }
        for (float& weight : window.weights) weight /= total;
        centre += step;
    }
    return windows;
}

void blend_rows(const Image& source, const Window& window, float* __restrict blend) {
    const std::size_t size = source.row_bytes();
    std::fill_n(blend, size, 0.0F);
    for (std::size_t y = window.first; const float weight : window.weights) {
        const std::uint8_t* __restrict row = source.row(y++);
        for (std::size_t i = 0; i < size; ++i) blend[i] += weight * static_cast<float>(row[i]);
    }
}

void blend_columns(const float* row, const Window& window, std::uint8_t* result) {
    Pixel sum{0.5F, 0.5F, 0.5F, 0.5F};
    for (std::size_t x = window.first; const float weight : window.weights) {
        Pixel pixel;
        std::memcpy(&pixel, row + Image::channels * x++, sizeof(pixel));
        sum += weight * pixel;
    }
    for (std::size_t i = 0; i < Image::channels; ++i) {
        result[i] = static_cast<std::uint8_t>(std::clamp(static_cast<int>(sum[i]), 0, 255));
    }
}

}  // namespace

Image resize(Image source, Size size) {
    if (source.size() == size) return source;
    Image result(size);
    const std::vector<Window> rows = windows_for(source.size().height, size.height);
    const std::vector<Window> columns = windows_for(source.size().width, size.width);
    // One more, for the last pixel's ignored lane.
    std::vector<float> blend(source.row_bytes() + 1);
    for (std::size_t y = 0; y < size.height; ++y) {
        blend_rows(source, rows[y], blend.data());
        for (std::size_t x = 0; x < size.width; ++x) {
            blend_columns(blend.data(), columns[x], result.row(y) + x * Image::channels);
        }
    }
    return result;
}

}  // namespace tpud::image
