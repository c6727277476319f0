#pragma once

#include <string_view>

namespace tpud {

std::string_view version();

}  // namespace tpud
