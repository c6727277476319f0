#include "daemon/supervisor.hpp"

#include <systemd/sd-daemon.h>

namespace tpud {

Supervisor::Supervisor(EventLoop& loop) : watchdog_(loop, [this] { ping(); }) {}

void Supervisor::ready() {
    sd_notify(0, "READY=1");
    std::uint64_t microseconds = 0;
    if (sd_watchdog_enabled(0, &microseconds) <= 0) return;
    interval_ = std::chrono::microseconds(microseconds / 2);
    ping();
}

void Supervisor::stopping() { sd_notify(0, "STOPPING=1"); }

void Supervisor::ping() {
    sd_notify(0, "WATCHDOG=1");
    watchdog_.start(interval_);
}

}  // namespace tpud
