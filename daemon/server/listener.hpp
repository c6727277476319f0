#pragma once

#include <vector>

#include "daemon/config.hpp"
#include "daemon/server/peer.hpp"
#include "lib/base/unique_fd.hpp"

namespace tpud {

/// A listening socket. One that the daemon made itself is removed with this object.
class Listener {
public:
    /// Takes over a socket from systemd.
    Listener(UniqueFd socket, Door door);
    /// Refuses a path that another daemon serves or that is no socket, and replaces a socket left by a crash.
    Listener(const std::string& path, Door door, std::optional<gid_t> group);
    Listener(Listener&&) = default;
    ~Listener();

    int fd() const { return socket_.get(); }
    Door door() const { return door_; }

private:
    std::string path_;
    UniqueFd lock_;
    UniqueFd socket_;
    Door door_;
};

/// The sockets that systemd passed or, with none, the configured ones.
std::vector<Listener> open_listeners(const Config& config);

}  // namespace tpud
