#pragma once

#include "lib/runtime/event_loop.hpp"

namespace tpud {

/// Keeps systemd informed. Without systemd it does nothing.
class Supervisor {
public:
    explicit Supervisor(EventLoop& loop);

    void ready();
    static void stopping();

private:
    void ping();

    Duration interval_{};
    /// On the loop, so that the pings stop if the loop does.
    Timer watchdog_;
};

}  // namespace tpud
