#include "daemon/server/listener.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include <cstdlib>
#include <filesystem>

#include "daemon/server/impatience.hpp"
#include "lib/base/c_ptr.hpp"
#include "lib/base/error.hpp"

namespace tpud {
namespace {

bool someone_listens(const std::string& path) {
    try {
        rpc::connect_socket(path);
        return true;
    } catch (const Error& error) {
        if (error.status() == Status::Unavailable || error.status() == Status::NotFound) return false;
        throw;
    }
}

/// Whoever holds this lock owns the path, so two daemons cannot both take a socket for stale and replace it.
/// The file stays behind: removing it would let two of them lock different files of one name.
UniqueFd lock_path(const std::string& path) {
    std::error_code left_to_open;
    std::filesystem::create_directory(std::filesystem::path(path).parent_path(), left_to_open);
    UniqueFd lock(::open((path + ".lock").c_str(), O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
    if (!lock) fail_errno("cannot listen on {} (choose another path with --socket)", path);
    if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0 || someone_listens(path)) {
        fail(Status::FailedPrecondition, "cannot listen on {}: another daemon is already running there", path);
    }
    return lock;
}

std::vector<Listener> listeners_from_systemd() {
    char** names = nullptr;
    const int count = sd_listen_fds_with_names(1, &names);
    const CPtr<char*, ::free> list(names);
    std::vector<Listener> listeners;
    for (int i = 0; i < count; ++i) {
        const CPtr<char, ::free> name(names[i]);
        const Door door = std::string_view(name.get()) == "guest" ? Door::Guest : Door::Main;
        listeners.emplace_back(UniqueFd(SD_LISTEN_FDS_START + i), door);
    }
    return listeners;
}

}  // namespace

Listener::Listener(UniqueFd socket, Door door) : socket_(std::move(socket)), door_(door) {
    if (sd_is_socket_unix(fd(), SOCK_STREAM, 1, nullptr, 0) <= 0) {
        fail(Status::FailedPrecondition, "systemd passed something other than a listening Unix stream socket");
    }
    if (::fcntl(fd(), F_SETFL, O_NONBLOCK) != 0) fail_errno("cannot use the socket from systemd");
}

Listener::Listener(const std::string& path, Door door, std::optional<gid_t> group) : path_(path), door_(door) {
    struct stat existing{};
    if (::lstat(path.c_str(), &existing) == 0 && !S_ISSOCK(existing.st_mode)) {
        fail(Status::FailedPrecondition, "cannot listen on {}: it exists, and is not a socket", path);
    }
    lock_ = lock_path(path);
    ::unlink(path.c_str());

    // Nobody can connect before listen(), so the permissions are in place in time.
    socket_ = rpc::bind_socket(path);
    if (group && ::chown(path.c_str(), static_cast<uid_t>(-1), *group) != 0) {
        log::debug("{} keeps the daemon's own group, since the daemon is not in the configured one", path);
    }
    if (::chmod(path.c_str(), 0660) != 0 || ::listen(fd(), SOMAXCONN) != 0) fail_errno("cannot listen on {}", path);
}

Listener::~Listener() {
    if (lock_) ::unlink(path_.c_str());
    // Clients that were never accepted may have passed descriptors.
    const Impatience impatience;
    socket_ = {};
}

std::vector<Listener> open_listeners(const Config& config) {
    std::vector<Listener> listeners = listeners_from_systemd();
    if (!listeners.empty()) return listeners;

    const std::optional<gid_t> group = find_group(config.socket_group);
    listeners.emplace_back(config.socket, Door::Main, group);
    if (!config.guest_socket.empty()) listeners.emplace_back(config.guest_socket, Door::Guest, group);
    return listeners;
}

}  // namespace tpud
