#include "lib/coral/folder.hpp"

#include <dirent.h>

#include <algorithm>

#include "lib/base/c_ptr.hpp"

namespace tpud::coral {

std::vector<std::string> names_in(const std::string& folder) {
    std::vector<std::string> names;
    const CPtr<DIR, ::closedir> listing(::opendir(folder.c_str()));
    while (const dirent* entry = listing ? ::readdir(listing.get()) : nullptr) {
        if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
    }
    std::ranges::sort(names);
    return names;
}

}  // namespace tpud::coral
