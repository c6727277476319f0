#pragma once

#include <string>
#include <vector>

namespace tpud::coral {

/// The sorted names in a folder, without the hidden ones. None if it has gone or may not be read, which is
/// ordinary in /sys and /proc.
std::vector<std::string> names_in(const std::string& folder);

}  // namespace tpud::coral
