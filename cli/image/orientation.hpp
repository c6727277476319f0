#pragma once

#include "cli/image/image.hpp"

namespace tpud::image {

/// How a camera was held: cameras store the sensor's rows, and leave it to the viewer to turn them.
class Orientation {
public:
    /// Upright already.
    Orientation() = default;

    /// `tiff` is Exif data from its byte-order mark on. Without a valid orientation there, the image is upright.
    static Orientation from_exif(ByteView tiff);

    Size as_stored(Size upright) const { return transposed() ? Size{upright.height, upright.width} : upright; }
    Image turn_upright(Image stored) const;

private:
    bool transposed() const { return code_ >= 5; }

    /// Exif's, from 1 to 8.
    int code_ = 1;
};

/// What precedes the Exif data in a JPEG file.
inline constexpr std::string_view exif_prefix{"Exif\0\0", 6};

}  // namespace tpud::image
