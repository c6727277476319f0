#pragma once

#include <memory>

#include "lib/base/bytes.hpp"

namespace tpud::image {

struct Size {
    std::size_t width = 0;
    std::size_t height = 0;

    bool operator==(const Size&) const = default;
};

/// Rows of 8-bit red, green and blue.
class Image {
public:
    static constexpr std::size_t channels = 3;
    static constexpr std::size_t max_pixels = 128'000'000;

    /// The pixels are left unwritten, so a file that only claims to be large costs nothing.
    explicit Image(Size size);

    Size size() const { return size_; }
    std::size_t row_bytes() const { return size_.width * channels; }
    std::uint8_t* row(std::size_t y) { return &pixels_[y * row_bytes()]; }
    const std::uint8_t* row(std::size_t y) const { return &pixels_[y * row_bytes()]; }
    ByteView bytes() const { return {row(0), size_.height * row_bytes()}; }

private:
    Size size_;
    std::unique_ptr<std::uint8_t[]> pixels_;
};

bool is_jpeg(ByteView file);
bool is_png(ByteView file);

/// Decodes a JPEG or PNG file, turns it upright, and stretches it to `size`. Transparency is ignored.
Image load(ByteView file, Size size);

}  // namespace tpud::image
