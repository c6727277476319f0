#pragma once

#include "tests/emulator/commands.hpp"
#include "tests/emulator/unix_socket.hpp"

namespace tpud::emulator {

/// Takes one command a line from any number of connections, and answers each with a line of JSON.
class ControlSocket {
public:
    ControlSocket(EventLoop& loop, const std::string& path, const Scene& scene);

private:
    struct Connection {
        UniqueFd socket;
        std::string unread;
        std::optional<FdWatch> watch;
    };

    void accept(UniqueFd socket);
    void serve(int fd);
    Fields reply_to(std::string_view line);

    EventLoop& loop_;
    Scene scene_;
    std::map<int, Connection> connections_;
    Listener listener_;
};

}  // namespace tpud::emulator
