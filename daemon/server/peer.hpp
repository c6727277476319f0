#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "lib/base/time.hpp"
#include "lib/base/user.hpp"

namespace tpud {

/// Names a connection. Never reused while the daemon runs.
enum class ClientId : std::uint64_t {};

/// Which socket a client came through.
enum class Door { Main, Guest };

/// Who is at the other end of a connection, as the kernel saw them when they connected.
struct Peer {
    ClientId id{};
    UserId user{};
    /// Empty for a process that we cannot see, in another PID namespace.
    std::optional<pid_t> pid;
    /// Chosen by the process itself: show it only as text.
    std::optional<std::string> process;
    Door door = Door::Main;
    bool administrator = false;
    WallTime connected_at;
};

std::optional<gid_t> find_group(const std::string& name);

/// Administrators are root, the daemon's own user and the members of `admin_group`, and never at the guest door.
Peer identify_peer(int socket, ClientId id, Door door, std::optional<gid_t> admin_group);

}  // namespace tpud
