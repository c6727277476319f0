#pragma once

#include <sys/un.h>

#include <string>

#include "lib/base/unique_fd.hpp"
#include "lib/runtime/event_loop.hpp"

namespace tpud::emulator {

sockaddr_un unix_address(const std::string& path);

/// A listening socket, which is removed when this is destroyed. Its connections block.
class Listener {
public:
    Listener(EventLoop& loop, std::string path, std::function<void(UniqueFd)> on_connection);
    ~Listener();

private:
    std::string path_;
    UniqueFd socket_;
    FdWatch watch_;
};

}  // namespace tpud::emulator
