#pragma once

#include <string>
#include <vector>

namespace tpud::coral {

/// After a failed open. Throws `ResourceExhausted` if it failed for want of a descriptor, which says nothing about
/// whether `path` is there.
void check_descriptors(const std::string& path);

/// The sorted names in a folder, without the hidden ones. None if it has gone or may not be read, which is
/// ordinary in /sys and /proc.
std::vector<std::string> names_in(const std::string& folder);

/// What a symbolic link holds. Empty if there is no such link.
std::string link_target(const std::string& link);

}  // namespace tpud::coral
