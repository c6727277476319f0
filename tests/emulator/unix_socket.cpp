#include "tests/emulator/unix_socket.hpp"

#include <sys/socket.h>

#include "lib/base/error.hpp"
#include "lib/base/text.hpp"

namespace tpud::emulator {
namespace {

UniqueFd listen_on(const std::string& path) {
    UniqueFd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    const sockaddr_un address = unix_address(path);
    if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
        ::listen(socket.get(), SOMAXCONN) != 0) {
        fail_errno("cannot listen on {}", quote(path));
    }
    return socket;
}

}  // namespace

sockaddr_un unix_address(const std::string& path) {
    sockaddr_un address{.sun_family = AF_UNIX};
    if (path.size() >= sizeof address.sun_path)
        fail(Status::InvalidArgument, "{} is too long for a socket", quote(path));
    path.copy(address.sun_path, path.size());
    return address;
}

Listener::Listener(EventLoop& loop, std::string path, std::function<void(UniqueFd)> on_connection)
    : path_(std::move(path)),
      socket_(listen_on(path_)),
      watch_(loop, socket_.get(), FdWatch::For::Readable, [this, accepted = std::move(on_connection)] {
          if (UniqueFd peer{::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) accepted(std::move(peer));
      }) {
    watch_.start();
}

Listener::~Listener() { ::unlink(path_.c_str()); }

}  // namespace tpud::emulator
