#include "lib/coral/folder.hpp"

#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "lib/base/c_ptr.hpp"
#include "lib/base/error.hpp"

namespace tpud::coral {

void check_descriptors(const std::string& path) {
    if (errno == EMFILE || errno == ENFILE) fail_errno("cannot open {}", path);
}

std::vector<std::string> names_in(const std::string& folder) {
    std::vector<std::string> names;
    const CPtr<DIR, ::closedir> listing(::opendir(folder.c_str()));
    if (!listing) check_descriptors(folder);
    while (const dirent* entry = listing ? ::readdir(listing.get()) : nullptr) {
        if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
    }
    std::ranges::sort(names);
    return names;
}

std::string link_target(const std::string& link) {
    std::array<char, PATH_MAX> target;
    const ssize_t size = ::readlink(link.c_str(), target.data(), target.size());
    return {target.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

}  // namespace tpud::coral
