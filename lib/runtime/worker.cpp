#include "lib/runtime/worker.hpp"

#include <pthread.h>

#include <atomic>
#include <bitset>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>

namespace tpud {
namespace {

/// A worker's wait for more work. If one of the last two was brief, it stays awake for as long: a client that runs
/// inferences back to back, or in bursts, would otherwise wait in each for idle cores to wake.
class Pause {
public:
    void begin(const auto& has_work) {
        began_ = now();
        if (recent_were_brief_.none() || began_ < crowded_until_) return;
        while (!has_work() && now() - began_ < brief) std::this_thread::yield();
        // Others want this core, and a sleeper gets it back sooner than one who yields.
        if (now() - began_ > 1ms) crowded_until_ = now() + 250ms;
    }

    void end() { (recent_were_brief_ <<= 1)[0] = now() - began_ < brief; }

private:
    static constexpr Duration brief = 200us;

    Instant began_;
    Instant crowded_until_;
    std::bitset<2> recent_were_brief_;
};

}  // namespace

/// What one thread shares with the loop. The thread keeps it alive after abandon().
struct Worker::Shift : std::enable_shared_from_this<Shift> {
    std::mutex mutex;
    std::condition_variable wake;
    std::deque<Task> work;   // guarded by mutex
    bool over = false;       // guarded by mutex
    std::deque<Then> thens;  // the loop's thread only
    Pause pause;             // the worker's thread only
    /// The size of `work`, for reading without the mutex.
    std::atomic<std::size_t> waiting = 0;

    void serve(const Mailbox& mailbox) {
        while (Task next = take()) {
            Failure failure;
            try {
                next();
            } catch (const std::exception&) {
                failure = Error::current();
            }
            next = nullptr;
            mailbox.post([self = shared_from_this(), failure = std::move(failure)] { self->report(failure); });
        }
    }

    Task take() {
        pause.begin([this] { return waiting > 0; });
        std::unique_lock lock(mutex);
        wake.wait(lock, [this] { return over || !work.empty(); });
        pause.end();
        if (over) return nullptr;
        Task next = std::move(work.front());
        work.pop_front();
        --waiting;
        return next;
    }

    void report(const Failure& failure) {
        if (thens.empty()) return;
        const Then then = std::move(thens.front());
        thens.pop_front();
        then(failure);
    }

    void end() {
        thens.clear();
        const std::lock_guard lock(mutex);
        over = true;
        wake.notify_one();
    }
};

Worker::Worker(EventLoop& loop, std::string thread_name)
    : mailbox_(loop.mailbox()), thread_name_(std::move(thread_name)) {}

Worker::~Worker() {
    if (!shift_) return;
    shift_->end();
    thread_.join();
}

void Worker::submit(Task work, Then then) {
    if (!shift_) {
        constexpr std::size_t longest_thread_name = 15;
        auto shift = std::make_shared<Shift>();
        thread_ = std::thread([shift, mailbox = mailbox_, name = thread_name_.substr(0, longest_thread_name)] {
            ::pthread_setname_np(::pthread_self(), name.c_str());
            shift->serve(mailbox);
        });
        shift_ = std::move(shift);
    }
    shift_->thens.push_back(std::move(then));
    {
        const std::lock_guard lock(shift_->mutex);
        shift_->work.push_back(std::move(work));
        ++shift_->waiting;
    }
    shift_->wake.notify_one();
}

std::size_t Worker::backlog() const { return shift_ ? shift_->thens.size() : 0; }

void Worker::abandon() {
    if (!shift_) return;
    thread_.detach();
    std::exchange(shift_, nullptr)->end();
}

}  // namespace tpud
