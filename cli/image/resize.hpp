#pragma once

#include "cli/image/image.hpp"

namespace tpud::image {

/// With a Lanczos filter, as Coral's own examples do. It widens as the image shrinks, so fine patterns do not alias.
Image resize(Image source, Size size);

}  // namespace tpud::image
