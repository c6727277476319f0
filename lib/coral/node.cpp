#include "lib/coral/node.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <filesystem>
#include <fstream>

#include "lib/coral/folder.hpp"

namespace tpud::coral {

namespace fs = std::filesystem;

NodeAccess node_access(const Stick& stick) {
    if (::access(stick.node().c_str(), R_OK | W_OK) == 0) return NodeAccess::Usable;
    return errno == ENOENT ? NodeAccess::Absent : NodeAccess::Forbidden;
}

std::vector<Process> holders_of(const Stick& stick) {
    std::error_code ignored;
    fs::path node = fs::canonical(stick.node(), ignored);
    if (node.empty()) node = stick.node();

    std::vector<Process> holders;
    for (const std::string& entry : names_in("/proc")) {
        Process process{};
        if (std::from_chars(entry.data(), entry.data() + entry.size(), process.pid).ec != std::errc()) continue;
        const fs::path folder = fs::path("/proc") / entry;
        // Reading the link, unlike stat(), cannot hang on somebody's dead network mount.
        const auto is_node = [&](const std::string& fd) {
            return fs::read_symlink(folder / "fd" / fd, ignored) == node;
        };
        if (std::ranges::none_of(names_in(folder / "fd"), is_node)) continue;
        std::getline(std::ifstream(folder / "comm"), process.name);
        holders.push_back(std::move(process));
    }
    return holders;
}

}  // namespace tpud::coral
