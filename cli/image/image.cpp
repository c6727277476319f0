#include "cli/image/image.hpp"

#include "cli/image/decode.hpp"
#include "cli/image/resize.hpp"
#include "lib/base/error.hpp"

namespace tpud::image {

Image::Image(Size size) : size_(size) {
    if (std::uint64_t{size.width} * size.height > max_pixels) {
        fail(Status::ResourceExhausted, "an image of {}x{} is over the limit of {} megapixels", size.width, size.height,
             max_pixels / 1'000'000);
    }
    pixels_ = std::make_unique_for_overwrite<std::uint8_t[]>(size.height * row_bytes());
}

bool is_jpeg(ByteView file) { return text_of(file).starts_with("\xff\xd8\xff"); }
bool is_png(ByteView file) { return text_of(file).starts_with("\x89PNG"); }

Image load(ByteView file, Size size) {
    auto [stored, orientation] = is_jpeg(file) ? decode_jpeg(file, size) : decode_png(file);
    // Turning comes last, when there are fewest pixels.
    return orientation.turn_upright(resize(std::move(stored), orientation.as_stored(size)));
}

}  // namespace tpud::image
