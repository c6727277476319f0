#include "daemon/iterators/thread_quota.hpp"

#include <utility>

#include "lib/base/text.hpp"

namespace tpud {

void ThreadQuota::claim(std::size_t threads, std::size_t replaced) {
    if (claimed_ - replaced + threads > limit_) {
        fail(Status::ResourceExhausted,
             "the dataset needs {}, and this user's other iterators have {} of the limit of {} (max-user-threads)",
             counted(threads, "thread"), claimed_ - replaced, limit_);
    }
    claimed_ += threads;
}

void ThreadQuota::when_free(const CallPtr& call, std::size_t replaced, Task start) {
    if (has_room(replaced)) {
        start();
        return;
    }
    const auto waiter = std::make_shared<Waiter>(Waiter{call, replaced, std::move(start)});
    waiters_.push_back(waiter);
    call->on_timeout_explain([waiter] { return "the threads of an earlier dataset have yet to end"; });
}

void ThreadQuota::retire(std::size_t threads) {
    claimed_ -= threads;
    ending_ += threads;
}

void ThreadQuota::ended(std::size_t threads) {
    ending_ -= threads;
    for (const std::weak_ptr<Waiter>& each : std::exchange(waiters_, {})) {
        const std::shared_ptr<Waiter> waiter = each.lock();
        if (!waiter) continue;
        waiter->call->on_timeout_explain(nullptr);
        try {
            when_free(waiter->call, waiter->replaced, std::move(waiter->start));
        } catch (const std::exception&) {
            waiter->call->fail(Error::current());
        }
    }
}

}  // namespace tpud
