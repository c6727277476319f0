#pragma once

#include <array>
#include <string>

#include "lib/base/bytes.hpp"

namespace tpud {

using Digest = std::array<std::uint8_t, 32>;

Digest sha256(ByteView bytes);
std::string to_hex(ByteView bytes);

}  // namespace tpud
