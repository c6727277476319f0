#include "lib/rpc/socket.hpp"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstdlib>
#include <cstring>

#include "lib/base/error.hpp"

namespace tpud::rpc {
namespace {

template <std::size_t descriptors>
struct ControlBuffer {
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int) * descriptors)> bytes;
};

UniqueFd attach(const std::string& path, int (*how)(int, const sockaddr*, socklen_t), std::string_view action) {
    sockaddr_un address{.sun_family = AF_UNIX};
    if (path.empty() || path.size() >= sizeof address.sun_path) {
        fail(Status::InvalidArgument, "cannot {} '{}': a socket's path has 1 to {} bytes", action, path,
             sizeof address.sun_path - 1);
    }
    path.copy(address.sun_path, path.size());
    UniqueFd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (!socket || how(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
        fail_errno("cannot {} {}", action, path);
    }
    return socket;
}

}  // namespace

std::string default_socket_path() {
    const char* chosen = std::getenv("TPUD_SOCKET");
    return std::string(chosen != nullptr && *chosen != '\0' ? chosen : system_socket_path);
}

UniqueFd bind_socket(const std::string& path) { return attach(path, ::bind, "listen on"); }

UniqueFd connect_socket(const std::string& path) { return attach(path, ::connect, "connect to"); }

std::size_t send_some(int socket, std::string_view bytes, std::span<const int> descriptors) {
    if (descriptors.size() > max_descriptors_per_message) {
        fail(Status::InvalidArgument, "a message carries at most {} descriptors", max_descriptors_per_message);
    }
    iovec data{const_cast<char*>(bytes.data()), bytes.size()};
    msghdr message{.msg_iov = &data, .msg_iovlen = 1};
    ControlBuffer<max_descriptors_per_message> control{};
    if (!descriptors.empty()) {
        message.msg_control = control.bytes.data();
        message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
        cmsghdr* header = CMSG_FIRSTHDR(&message);
        header->cmsg_len = CMSG_LEN(descriptors.size_bytes());
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        std::memcpy(CMSG_DATA(header), descriptors.data(), descriptors.size_bytes());
    }
    constexpr int flags = MSG_NOSIGNAL | MSG_DONTWAIT;
    const ssize_t sent =
        descriptors.empty() ? ::send(socket, bytes.data(), bytes.size(), flags) : ::sendmsg(socket, &message, flags);
    if (sent >= 0) return static_cast<std::size_t>(sent);
    if (errno == EAGAIN || errno == EINTR) return 0;
    fail_errno("cannot send");
}

bool all_read(int socket) {
    int queued = 0;
    if (::ioctl(socket, SIOCOUTQ, &queued) != 0) fail_errno("cannot look at the socket's queue");
    // It counts memory, of which a message takes hundreds of bytes. Linux wakes us just before it deducts the last.
    return queued <= 1;
}

std::optional<Received> receive_some(int socket, std::span<char> buffer, Descriptors descriptors) {
    iovec data{buffer.data(), buffer.size()};
    // Room for all that Linux lets a sender pass (SCM_MAX_FD). It would close the rest on this thread, which can block.
    ControlBuffer<253> control{};
    msghdr message{.msg_iov = &data,
                   .msg_iovlen = 1,
                   .msg_control = &control,
                   .msg_controllen = descriptors == Descriptors::Wanted ? sizeof control : 0};
    const ssize_t size = ::recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) return std::nullopt;
    if (size < 0) fail_errno("cannot receive");

    Received received{.size = static_cast<std::size_t>(size),
                      .descriptors_lost = (message.msg_flags & MSG_CTRUNC) != 0};
    for (cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr; header = CMSG_NXTHDR(&message, header)) {
        if (header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS) continue;
        for (std::size_t at = 0; CMSG_LEN(at) < header->cmsg_len; at += sizeof(int)) {
            int fd = -1;
            std::memcpy(&fd, CMSG_DATA(header) + at, sizeof fd);
            received.descriptors.emplace_back(fd);
        }
    }
    return received;
}

}  // namespace tpud::rpc
