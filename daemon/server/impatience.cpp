#include "daemon/server/impatience.hpp"

#include <unistd.h>

#include <csignal>

namespace tpud {

Impatience::Impatience(Duration longest_wait) {
    // A signal that is ignored would end no wait.
    [[maybe_unused]] static const auto replaced = std::signal(SIGRTMIN, [](int) {});

    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = SIGRTMIN;
    event._sigev_un._tid = ::gettid();  // glibc has no other name for it.
    const timespec interval{.tv_nsec = longest_wait.count()};
    const itimerspec schedule{.it_interval = interval, .it_value = interval};
    ticking_ = ::timer_create(CLOCK_MONOTONIC, &event, &timer_) == 0;
    if (ticking_) ::timer_settime(timer_, 0, &schedule, nullptr);
}

Impatience::~Impatience() {
    if (ticking_) ::timer_delete(timer_);
}

}  // namespace tpud
