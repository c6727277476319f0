#pragma once

#include <functional>
#include <memory>

#include "lib/base/time.hpp"

struct event;
struct event_base;

namespace tpud {

using Task = std::function<void()>;

/// Hands tasks to an event loop. Thread-safe, and may outlive the loop: its tasks are then never run.
class Mailbox {
public:
    void post(Task task) const;

private:
    friend class EventLoop;
    struct Queue;
    std::shared_ptr<Queue> queue_;
};

class EventLoop;

/// Calls a task on the loop's thread whenever something happens, until it is destroyed. The task may destroy its
/// own trigger. An exception that leaves the task is logged and goes no further.
class Trigger {
public:
    Trigger(const Trigger&) = delete;
    Trigger& operator=(const Trigger&) = delete;

    void stop();
    bool active() const { return active_; }

protected:
    Trigger(EventLoop& loop, int source, short kind, Task task);
    ~Trigger();
    void arm(const Duration* delay);
    void activate();

private:
    static void fire(int source, short kind, void* self);

    std::shared_ptr<Task> task_;
    event* event_;
    bool active_ = false;
};

/// Fires once for each start(), to within a few milliseconds.
class Timer final : public Trigger {
public:
    Timer(EventLoop& loop, Task task);
    /// Replaces any earlier start.
    void start(Duration delay) { arm(&delay); }
    /// Fires before the loop next looks for news, so a task that always did this to itself would starve the rest.
    void start_in_this_round() { activate(); }
};

/// Fires while a descriptor is ready. It must be destroyed before the descriptor is closed.
class FdWatch final : public Trigger {
public:
    /// `Changed` fires once each time that the other end writes, reads or hangs up, where the others keep firing.
    enum class For { Readable, Writable, Changed };

    FdWatch(EventLoop& loop, int fd, For condition, Task task);
    void start() { arm(nullptr); }
    void set_active(bool wanted);
};

/// Fires for each delivery of a signal, from construction on.
class SignalWatch final : public Trigger {
public:
    SignalWatch(EventLoop& loop, int signal, Task task);
};

/// One thread's event loop, on libevent. Everything but the mailbox is bound to the thread that calls run().
class EventLoop {
public:
    EventLoop();
    ~EventLoop();

    void run();
    void stop();
    /// Changes each time that the loop looks for news.
    std::uint64_t round() const { return round_; }

    const Mailbox& mailbox() const { return mailbox_; }
    void post(Task task) const { mailbox_.post(std::move(task)); }

private:
    friend class Trigger;
    void empty_mailbox() const;

    std::unique_ptr<event_base, void (*)(event_base*)> base_;
    Mailbox mailbox_;
    std::unique_ptr<FdWatch> mail_watch_;
    std::uint64_t round_ = 0;
};

}  // namespace tpud
