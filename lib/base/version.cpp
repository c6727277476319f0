#include "lib/base/version.hpp"

namespace tpud {

std::string_view version() { return TPUD_VERSION; }

}  // namespace tpud
