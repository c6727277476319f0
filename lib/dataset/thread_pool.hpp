#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace tpud::dataset {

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

    /// Tasks start in order. The future has what the task returns or throws.
    template <typename T>
    std::future<T> submit(auto task) {
        auto packaged = std::make_shared<std::packaged_task<T()>>(std::move(task));
        std::future<T> result = packaged->get_future();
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
