#include "lib/dataset/thread_pool.hpp"

#include <pthread.h>
#include <sched.h>

#include "lib/base/error.hpp"

namespace tpud::dataset {

std::size_t ThreadPool::size_for(std::size_t threads) {
    if (threads > 0) return threads;
    cpu_set_t cores;
    if (::sched_getaffinity(0, sizeof cores, &cores) != 0) fail_errno("cannot count the cores");
    return static_cast<std::size_t>(CPU_COUNT(&cores));
}

ThreadPool::ThreadPool(std::size_t threads) {
    const std::size_t wanted = size_for(threads);
    try {
        while (threads_.size() < wanted) {
            ::pthread_setname_np(threads_.emplace_back([this] { serve(); }).native_handle(), "dataset-pool");
        }
    } catch (const std::exception& error) {
        close();
        fail(Status::ResourceExhausted, "cannot start {} threads: {}", wanted, error.what());
    }
}

ThreadPool::~ThreadPool() { close(); }

void ThreadPool::post(std::function<void()> task) {
    {
        const std::lock_guard lock(mutex_);
        tasks_.push_back(std::move(task));
    }
    changed_.notify_one();
}

void ThreadPool::serve() {
    while (true) {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [this] { return closed_ || !tasks_.empty(); });
        if (closed_) return;
        const std::function<void()> task = std::move(tasks_.front());
        tasks_.pop_front();
        lock.unlock();
        task();
    }
}

void ThreadPool::close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    changed_.notify_all();
}

}  // namespace tpud::dataset
