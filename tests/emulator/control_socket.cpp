#include "tests/emulator/control_socket.hpp"

#include <sys/socket.h>

namespace tpud::emulator {

ControlSocket::ControlSocket(EventLoop& loop, const std::string& path, const Scene& scene)
    : loop_(loop), scene_(scene), listener_(loop, path, [this](UniqueFd socket) { accept(std::move(socket)); }) {}

void ControlSocket::accept(UniqueFd socket) {
    const int fd = socket.get();
    Connection& connection = connections_[fd];
    connection.socket = std::move(socket);
    connection.watch.emplace(loop_, fd, FdWatch::For::Readable, [this, fd] { serve(fd); }).start();
}

void ControlSocket::serve(int fd) {
    std::array<char, 4 * KiB> buffer{};
    const ssize_t size = ::recv(fd, buffer.data(), buffer.size(), 0);
    if (size <= 0) {
        connections_.erase(fd);
        return;
    }
    std::string& unread = connections_.at(fd).unread.append(buffer.data(), size);
    for (std::size_t end = 0; (end = unread.find('\n')) != std::string::npos; unread.erase(0, end + 1)) {
        std::string_view line(unread.data(), end);
        if (line.ends_with('\r')) line.remove_suffix(1);
        const std::string reply = to_json_line(reply_to(line));
        ::send(fd, reply.data(), reply.size(), MSG_NOSIGNAL);
    }
}

Fields ControlSocket::reply_to(std::string_view line) {
    const auto held = scene_.lab.lock();
    try {
        Fields reply{{"ok", true}};
        return reply += run_command(scene_, line);
    } catch (...) {
        return {{"ok", false}, {"error", Error::current().message()}};
    }
}

}  // namespace tpud::emulator
