#include "lib/client/connect.hpp"

#include <sys/stat.h>

#include "lib/base/text.hpp"
#include "lib/client/client.hpp"

namespace tpud::client {
namespace {

std::string how_to_start(const std::string& path) {
    if (path == rpc::system_socket_path) return "start it with: sudo systemctl start tpud";
    return "start it with: tpud --socket " + shell_word(path);
}

std::string how_to_get_access(const std::string& path) {
    if (path == rpc::system_socket_path) return "run 'sudo usermod -aG tpu $USER', and log in again";
    struct stat socket{};
    if (::stat(path.c_str(), &socket) != 0) return "use sudo, or get access to the folders that lead to it";
    if (socket.st_gid == 0) return "use sudo, or restart the daemon with --socket-group and a group of yours";
    return fmt::format("run 'sudo usermod -aG {} $USER' to join the socket's group, and log in again", socket.st_gid);
}

}  // namespace

UniqueFd connect_to_daemon(const std::string& path) {
    try {
        return rpc::connect_socket(path);
    } catch (const Error& error) {
        switch (error.status()) {
        case Status::NotFound:
        case Status::Unavailable:
        case Status::FailedPrecondition:
            throw Error(Status::Unavailable, fmt::format("tpud is not running ({})", error.message()),
                        std::string(no_daemon), how_to_start(path));
        case Status::PermissionDenied:
            throw Error(Status::PermissionDenied, "no permission to open the socket " + path, "no_access",
                        how_to_get_access(path));
        case Status::ResourceExhausted:
            throw Error(error.status(), error.message(), "",
                        "too many clients are waiting to connect, or this process has too many files open: try again");
        default: throw;
        }
    }
}

}  // namespace tpud::client
