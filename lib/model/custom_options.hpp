#pragma once

#include "lib/base/bytes.hpp"

namespace tpud::model {

/// Whether the bytes end as a FlexBuffer map does, which is all that marks one.
bool looks_like_custom_options(ByteView bytes);

/// Where the package lies in the Edge TPU operator's custom options. Neither need be aligned.
ByteView package_in(ByteView custom_options);

}  // namespace tpud::model
