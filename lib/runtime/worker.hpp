#pragma once

#include <optional>
#include <string>
#include <thread>

#include "lib/base/error.hpp"
#include "lib/runtime/event_loop.hpp"

namespace tpud {

/// Nothing, or why a piece of work failed.
using Failure = std::optional<Error>;

/// A thread that does blocking work for an event loop, one piece at a time and in order.
/// Its methods are bound to the loop's thread. The thread starts with the first piece of work.
class Worker {
public:
    using Then = std::function<void(Failure)>;

    Worker(EventLoop& loop, std::string thread_name);
    /// Waits for the work in progress, and drops the rest.
    ~Worker();
    Worker(const Worker&) = delete;
    Worker& operator=(const Worker&) = delete;

    /// Runs `work` on the worker's thread, and afterwards `then` on the loop's, with what `work` threw.
    /// `then` never leaves the loop's thread, and is not called once the Worker is gone.
    void submit(Task work, Then then);

    /// How many submissions have yet to reach their `then`.
    std::size_t backlog() const;

    /// Gives up on a thread that is stuck: it is left to finish alone, and no `then` is called for it or for the
    /// work behind it. Later work gets a new thread.
    void abandon();

private:
    struct Shift;

    Mailbox mailbox_;
    std::string thread_name_;
    std::shared_ptr<Shift> shift_;
    std::thread thread_;
};

}  // namespace tpud
