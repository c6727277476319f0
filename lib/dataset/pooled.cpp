#include <algorithm>
#include <iterator>

#include "lib/base/arithmetic.hpp"
#include "lib/dataset/stage.hpp"
#include "lib/dataset/stages.hpp"
#include "lib/dataset/thread_pool.hpp"

namespace tpud::dataset {
namespace {

/// Enough to fill every core while some wait for a disk. Linux shares time out by thread, so hundreds that were all
/// busy would gain nothing, and would starve the rest of the machine.
std::size_t most_busy_threads() { return 2 * ThreadPool::size_for(0) + 4; }

/// Gives each thread a run of the picks. Every element has its own slot, so the order takes care of itself.
class Pooled final : public Stage {
public:
    Pooled(const DatasetPtr& input, std::size_t threads)
        : Stage(input, input->layout()), pool_(threads), width_(std::min(pool_.size(), most_busy_threads())) {}

    Shortfalls read(std::span<Pick> picks, const Target& target) const override {
        const std::size_t share = divide_up(picks.size(), width_);
        std::vector<Part> parts;
        parts.reserve(std::min(picks.size(), width_));
        for (std::size_t first = 0; first < picks.size(); first += share) {
            const std::span<Pick> run = picks.subspan(first, std::min(share, picks.size() - first));
            parts.emplace_back(pool_.submit<Shortfalls>([this, run, &target] { return input().read(run, target); }));
        }
        Shortfalls shortfalls;
        // The last tends to finish last, so that this thread sleeps only once.
        if (!parts.empty()) parts.back().result.wait();
        for (Part& part : parts) std::ranges::move(part.result.get(), std::back_inserter(shortfalls));
        return shortfalls;
    }

    std::size_t working_bytes(std::size_t picks) const override {
        return std::min(picks, width_) * input().working_bytes(divide_up(picks, width_));
    }

    std::size_t parallelism() const override { return std::max(width_, input().parallelism()); }

private:
    /// Borrows the picks and the target, so it is waited for even when another part has thrown.
    struct Part {
        explicit Part(Pending<Shortfalls> started) : result(std::move(started)) {}
        Part(Part&&) = default;
        ~Part() { result.wait(); }

        Pending<Shortfalls> result;
    };

    mutable ThreadPool pool_;
    /// Into how many parts a read is split.
    std::size_t width_;
};

}  // namespace

DatasetPtr private_thread_pool(const DatasetPtr& input, std::size_t threads) {
    return std::make_shared<Pooled>(input, threads);
}

}  // namespace tpud::dataset
