#include "daemon/server/peer.hpp"

#include <fcntl.h>
#include <grp.h>
#include <sys/socket.h>

#include <algorithm>
#include <vector>

#include "lib/base/error.hpp"
#include "lib/base/unique_fd.hpp"

namespace tpud {
namespace {

bool in_extra_group(int socket, gid_t group) {
    // The first call only asks for the size.
    socklen_t size = 0;
    ::getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);
    std::vector<gid_t> groups(size / sizeof(gid_t));
    return ::getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) == 0 &&
           std::ranges::count(groups, group) > 0;
}

std::optional<std::string> process_name(pid_t pid) {
    const UniqueFd file(::open(fmt::format("/proc/{}/comm", pid).c_str(), O_RDONLY | O_CLOEXEC));
    std::array<char, 64> line{};
    const ssize_t size = file ? ::read(file.get(), line.data(), line.size()) : 0;
    if (size <= 0) return std::nullopt;
    return std::string(line.data(), static_cast<std::size_t>(size) - 1);
}

}  // namespace

std::optional<gid_t> find_group(const std::string& name) {
    const group* found = ::getgrnam(name.c_str());
    return found != nullptr ? std::optional(found->gr_gid) : std::nullopt;
}

Peer identify_peer(int socket, ClientId id, Door door, std::optional<gid_t> admin_group) {
    ucred credentials{};
    socklen_t size = sizeof credentials;
    if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0) fail_errno("cannot identify a client");

    Peer peer{.id = id, .user = UserId{credentials.uid}, .door = door, .connected_at = wall_now()};
    if (credentials.pid > 0) {
        peer.pid = credentials.pid;
        peer.process = process_name(credentials.pid);
    }
    peer.administrator = door == Door::Main &&
                         (credentials.uid == 0 || credentials.uid == ::geteuid() ||
                          (admin_group && (credentials.gid == *admin_group || in_extra_group(socket, *admin_group))));
    return peer;
}

}  // namespace tpud
