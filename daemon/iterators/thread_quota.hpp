#pragma once

#include <deque>

#include "daemon/server/call.hpp"

namespace tpud {

/// Keeps the threads of one user's datasets within their limit. Bound to the loop's thread.
///
/// Threads outlive their dataset by as long as their last read takes. They count until then, but are never the reason
/// for a refusal: a new dataset waits for them.
class ThreadQuota {
public:
    explicit ThreadQuota(std::size_t limit) : limit_(limit) {}

    /// Throws `ResourceExhausted`. The threads that are about to be `replaced` do not count, or a dataset at the limit
    /// could never be started again.
    void claim(std::size_t threads, std::size_t replaced);
    /// Calls `start` once the claimed threads may be started, unless the call has ended. It may throw.
    void when_free(const CallPtr& call, std::size_t replaced, Task start);

    /// Claimed threads have been told to end, and have ended.
    void retire(std::size_t threads);
    void ended(std::size_t threads);

private:
    struct Waiter {
        CallPtr call;
        std::size_t replaced;
        Task start;
    };

    bool has_room(std::size_t replaced) const { return ending_ == 0 || claimed_ + ending_ <= limit_ + replaced; }

    std::size_t limit_;
    std::size_t claimed_ = 0;
    std::size_t ending_ = 0;
    /// A hook of its call owns each, so that it goes when the call ends.
    std::deque<std::weak_ptr<Waiter>> waiters_;
};

}  // namespace tpud
