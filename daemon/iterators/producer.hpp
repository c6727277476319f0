#pragma once

#include "daemon/iterators/shard_buffer.hpp"
#include "daemon/iterators/thread_quota.hpp"
#include "daemon/memory/shared_memory.hpp"
#include "lib/dataset/description.hpp"

namespace tpud {

/// Builds and reads one dataset on a thread of its own, so that a slow one delays nothing else.
/// Bound to the loop's thread, which never waits for it: not even the destructor does.
class Producer {
public:
    /// `threads` have been claimed from `quota`, and go back to it once they have ended.
    Producer(EventLoop& loop, SharedMemory& memory, UserId user, std::shared_ptr<ThreadQuota> quota,
             std::size_t threads);
    ~Producer();
    Producer(const Producer&) = delete;
    Producer& operator=(const Producer&) = delete;

    /// Calls `then` unless it fails the call, or the call has ended. `stages` lies within `request`.
    void build(Call& call, Params request, const Json& stages, dataset::Inputs inputs, Task then);
    /// Once it has been built.
    const dataset::Dataset& dataset() const { return **dataset_; }

    /// Fills in a round, in the user's shared memory, or throws if there is no room. `then` may outlive this object.
    void compute(Round round, std::function<void(Round, const Failure&)> then);
    /// How many rounds are being computed, or are waiting to be.
    std::size_t backlog() const { return worker_->backlog(); }
    std::size_t threads() const { return threads_; }

private:
    SharedMemory& memory_;
    UserId user_;
    std::shared_ptr<ThreadQuota> quota_;
    std::size_t threads_;
    std::stop_source stop_;
    /// Filled in and emptied by the worker.
    std::shared_ptr<dataset::DatasetPtr> dataset_ = std::make_shared<dataset::DatasetPtr>();
    std::shared_ptr<Worker> worker_;
};

}  // namespace tpud
