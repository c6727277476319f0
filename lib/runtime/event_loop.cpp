#include "lib/runtime/event_loop.hpp"

#include <event2/event.h>
#include <sys/eventfd.h>

#include <mutex>
#include <vector>

#include "lib/base/error.hpp"
#include "lib/base/unique_fd.hpp"
#include "lib/runtime/log.hpp"

namespace tpud {
namespace {

void run_guarded(const Task& task) {
    try {
        task();
    } catch (const std::exception& error) {
        log::error("unhandled on the event loop: {}", error.what());
    }
}

short kind_of(FdWatch::For condition) {
    switch (condition) {
    case FdWatch::For::Readable: return EV_READ | EV_PERSIST;
    case FdWatch::For::Writable: return EV_WRITE | EV_PERSIST;
    case FdWatch::For::Changed: return EV_READ | EV_WRITE | EV_ET | EV_PERSIST;
    }
    return 0;
}

}  // namespace

struct Mailbox::Queue {
    UniqueFd bell{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    std::mutex mutex;
    std::vector<Task> tasks;
};

void Mailbox::post(Task task) const {
    std::unique_lock lock(queue_->mutex);
    const bool first = queue_->tasks.empty();
    queue_->tasks.push_back(std::move(task));
    lock.unlock();
    if (first) ::eventfd_write(queue_->bell.get(), 1);
}

Trigger::Trigger(EventLoop& loop, int source, short kind, Task task)
    : task_(std::make_shared<Task>(std::move(task))), event_(event_new(loop.base_.get(), source, kind, fire, this)) {
    if (event_ == nullptr) throw std::bad_alloc();
}

Trigger::~Trigger() { event_free(event_); }

void Trigger::arm(const Duration* delay) {
    timeval timeout{};
    if (delay != nullptr && *delay > 0s) timeout = {.tv_sec = *delay / 1s, .tv_usec = *delay % 1s / 1us};
    if (event_add(event_, delay != nullptr ? &timeout : nullptr) != 0) fail_errno("cannot watch for events");
    active_ = true;
}

void Trigger::activate() {
    stop();
    event_active(event_, EV_TIMEOUT, 0);
    active_ = true;
}

void Trigger::stop() {
    if (active_) event_del(event_);
    active_ = false;
}

void Trigger::fire(int /*source*/, short kind, void* self) {
    auto& trigger = *static_cast<Trigger*>(self);
    if ((kind & EV_TIMEOUT) != 0) trigger.active_ = false;
    const std::shared_ptr<Task> task = trigger.task_;
    run_guarded(*task);
}

Timer::Timer(EventLoop& loop, Task task) : Trigger(loop, -1, 0, std::move(task)) {}

FdWatch::FdWatch(EventLoop& loop, int fd, For condition, Task task)
    : Trigger(loop, fd, kind_of(condition), std::move(task)) {}

void FdWatch::set_active(bool wanted) {
    if (wanted == active()) return;
    wanted ? start() : stop();
}

SignalWatch::SignalWatch(EventLoop& loop, int signal, Task task)
    : Trigger(loop, signal, EV_SIGNAL | EV_PERSIST, std::move(task)) {
    arm(nullptr);
}

EventLoop::EventLoop() : base_(event_base_new(), event_base_free) {
    mailbox_.queue_ = std::make_shared<Mailbox::Queue>();
    const int bell = mailbox_.queue_->bell.get();
    if (!base_ || bell < 0) fail_errno("cannot create the event loop");
    mail_watch_ = std::make_unique<FdWatch>(*this, bell, FdWatch::For::Readable, [this] { empty_mailbox(); });
    mail_watch_->start();
}

EventLoop::~EventLoop() {
    // Unread tasks may own triggers, which must go before the loop does.
    std::vector<Task> unread;
    const std::lock_guard lock(mailbox_.queue_->mutex);
    unread.swap(mailbox_.queue_->tasks);
}

void EventLoop::run() {
    while (event_base_loop(base_.get(), EVLOOP_ONCE) == 0 && event_base_got_break(base_.get()) == 0) ++round_;
}

void EventLoop::stop() { event_base_loopbreak(base_.get()); }

void EventLoop::empty_mailbox() const {
    Mailbox::Queue& queue = *mailbox_.queue_;
    eventfd_t rings = 0;
    ::eventfd_read(queue.bell.get(), &rings);

    std::vector<Task> tasks;
    {
        const std::lock_guard lock(queue.mutex);
        tasks.swap(queue.tasks);
    }
    for (const Task& task : tasks) run_guarded(task);
}

}  // namespace tpud
