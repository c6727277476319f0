#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <variant>
#include <vector>

#include "lib/base/error.hpp"

namespace tpud::dataset {

/// The end of a task. A failure crosses between the threads as a value, so that they never share an exception.
template <typename T>
class Pending {
public:
    using Outcome = std::variant<T, Error>;

    explicit Pending(std::future<Outcome> outcome) : outcome_(std::move(outcome)) {}

    /// Returns at once after get().
    void wait() const {
        if (outcome_.valid()) outcome_.wait();
    }

    /// What the task returned, or else throws its failure. Call it once.
    T get() {
        Outcome outcome = outcome_.get();
        if (const Error* failure = std::get_if<Error>(&outcome)) throw *failure;
        return std::get<T>(std::move(outcome));
    }

private:
    std::future<Outcome> outcome_;
};

/// Threads that serve one dataset and nothing else. Thread-safe.
class ThreadPool {
public:
    /// How many threads a request for `threads` gives: 0 is one for each core that this process may use.
    static std::size_t size_for(std::size_t threads);

    /// Starts them all, or throws `ResourceExhausted`.
    explicit ThreadPool(std::size_t threads);
    /// Waits for the tasks that have started, and drops the rest.
    ~ThreadPool();

    std::size_t size() const { return threads_.size(); }

    /// Tasks start in order.
    template <typename T>
    Pending<T> submit(auto task) {
        using Outcome = typename Pending<T>::Outcome;
        auto packaged = std::make_shared<std::packaged_task<Outcome()>>([task = std::move(task)]() -> Outcome {
            try {
                return task();
            } catch (const std::exception&) {
                return Error::current();
            }
        });
        Pending<T> result(packaged->get_future());
        post([packaged] { (*packaged)(); });
        return result;
    }

private:
    void post(std::function<void()> task);
    void serve();
    void close();

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<std::function<void()>> tasks_;
    bool closed_ = false;
    std::vector<std::jthread> threads_;
};

}  // namespace tpud::dataset
