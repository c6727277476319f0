#include "lib/coral/node.hpp"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <climits>
#include <fstream>

#include "lib/coral/folder.hpp"

namespace tpud::coral {

NodeAccess node_access(const Stick& stick) {
    if (::access(stick.node().c_str(), R_OK | W_OK) == 0) return NodeAccess::Usable;
    return errno == ENOENT ? NodeAccess::Absent : NodeAccess::Forbidden;
}

std::optional<NodeAccess> node_access(const Stick& stick, const char* user) {
    const passwd* account = ::getpwnam(user);
    if (!account) return std::nullopt;
    struct stat node{};
    if (::stat(stick.node().c_str(), &node) != 0) return NodeAccess::Absent;

    int count = NGROUPS_MAX;
    std::vector<gid_t> groups(NGROUPS_MAX);
    ::getgrouplist(user, account->pw_gid, groups.data(), &count);
    groups.resize(static_cast<std::size_t>(count));

    mode_t needed = S_IROTH | S_IWOTH;
    if (std::ranges::count(groups, node.st_gid) > 0) needed = S_IRGRP | S_IWGRP;
    if (node.st_uid == account->pw_uid) needed = S_IRUSR | S_IWUSR;
    return (node.st_mode & needed) == needed ? NodeAccess::Usable : NodeAccess::Forbidden;
}

std::vector<Process> holders_of(const Stick& stick) {
    // /proc shows where a link leads, should the node be one.
    std::string node = link_target(stick.node());
    if (node.empty()) node = stick.node();

    std::vector<Process> holders;
    for (const std::string& entry : names_in("/proc")) {
        Process process{};
        if (std::from_chars(entry.data(), entry.data() + entry.size(), process.pid).ec != std::errc()) continue;
        const std::string folder = "/proc/" + entry;
        const std::string descriptors = folder + "/fd/";
        // Reading the link, unlike stat(), cannot hang on somebody's dead network mount.
        const auto is_node = [&](const std::string& fd) { return link_target(descriptors + fd) == node; };
        if (std::ranges::none_of(names_in(descriptors), is_node)) continue;
        std::getline(std::ifstream(folder + "/comm"), process.name);
        holders.push_back(std::move(process));
    }
    return holders;
}

}  // namespace tpud::coral
