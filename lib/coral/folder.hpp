#pragma once

#include <string>
#include <vector>

namespace tpud::coral {

/// The sorted names in a folder, without the hidden ones. None if it has gone or may not be read, which is
/// ordinary in /sys and /proc.
std::vector<std::string> names_in(const std::string& folder);

/// What a symbolic link holds. Empty if there is no such link.
std::string link_target(const std::string& link);

}  // namespace tpud::coral
