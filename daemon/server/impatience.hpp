#pragma once

#include <ctime>

#include "lib/base/time.hpp"

namespace tpud {

/// Keeps signalling the thread that made it, which ends any wait that a signal can end.
///
/// Dropping the last reference to a client's descriptor waits for as long as the client likes, if it is a socket with
/// SO_LINGER and unsent data. Closing a connection drops those that are still unread in it.
class Impatience {
public:
    /// `longest_wait` is under a second.
    explicit Impatience(Duration longest_wait = 250us);
    ~Impatience();
    Impatience(const Impatience&) = delete;
    Impatience& operator=(const Impatience&) = delete;

private:
    timer_t timer_{};
    bool ticking_ = false;
};

}  // namespace tpud
