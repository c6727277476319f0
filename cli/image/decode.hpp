#pragma once

#include "cli/image/image.hpp"
#include "cli/image/orientation.hpp"

namespace tpud::image {

struct Decoded {
    Image stored;
    Orientation orientation;
};

/// Skips the detail that an upright image of size `wanted` has no use for, so the result may be smaller than the
/// file's.
Decoded decode_jpeg(ByteView file, Size wanted);

Decoded decode_png(ByteView file);

}  // namespace tpud::image
