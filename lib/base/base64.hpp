#pragma once

#include <string>

#include "lib/base/bytes.hpp"

namespace tpud {

std::string to_base64(ByteView bytes);

/// White space is skipped, so the wrapped output of base64(1) works.
Bytes from_base64(std::string_view text);

}  // namespace tpud
