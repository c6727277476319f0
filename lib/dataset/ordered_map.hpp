#pragma once

#include <optional>

#include "lib/dataset/thread_pool.hpp"

namespace tpud::dataset {

/// compute(0), compute(1), ... compute(count - 1), worked out in parallel on a private pool and read in order.
///
///     OrderedMap<Tensor> images(paths.size(), threads, [&](std::size_t i) { return decode(paths[i]); });
///     while (auto image = images.next()) run(*image);
///
/// At most two results for each thread are held. One thread at a time may read. The destructor waits for the calls
/// that have started, and makes no more.
template <typename T>
class OrderedMap {
public:
    /// `threads` of 0 is one for each core. `compute` is called on several at once.
    OrderedMap(std::size_t count, std::size_t threads, std::function<T(std::size_t)> compute)
        : count_(count), compute_(std::move(compute)), pool_(threads) {
        read_ahead();
    }

    /// Nothing at the end. What `compute` threw is thrown here in its turn, and reading may go on.
    std::optional<T> next() {
        if (results_.empty()) return std::nullopt;
        Pending<T> result = std::move(results_.front());
        results_.pop_front();
        read_ahead();
        return result.get();
    }

private:
    void read_ahead() {
        for (; started_ < count_ && results_.size() < 2 * pool_.size(); ++started_) {
            results_.push_back(pool_.submit<T>([this, index = started_] { return compute_(index); }));
        }
    }

    std::size_t count_;
    std::size_t started_ = 0;
    std::function<T(std::size_t)> compute_;
    std::deque<Pending<T>> results_;
    /// Last, so that its threads end first.
    ThreadPool pool_;
};

}  // namespace tpud::dataset
