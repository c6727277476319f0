#include <algorithm>
#include <future>
#include <iterator>

#include "lib/base/arithmetic.hpp"
#include "lib/dataset/stage.hpp"
#include "lib/dataset/stages.hpp"
#include "lib/dataset/thread_pool.hpp"

namespace tpud::dataset {
namespace {

/// Gives each thread a run of the picks. Every element has its own slot, so the order takes care of itself.
class Pooled final : public Stage {
public:
    Pooled(const DatasetPtr& input, std::size_t threads) : Stage(input, input->layout()), pool_(threads) {}

    Shortfalls read(std::span<Pick> picks, const Target& target) const override {
        const std::size_t share = divide_up(picks.size(), pool_.size());
        std::vector<Part> parts;
        parts.reserve(std::min(picks.size(), pool_.size()));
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
        return std::min(picks, pool_.size()) * input().working_bytes(divide_up(picks, pool_.size()));
    }

    std::size_t parallelism() const override { return std::max(pool_.size(), input().parallelism()); }

private:
    /// Borrows the picks and the target, so it is waited for even when another part has thrown.
    struct Part {
        explicit Part(std::future<Shortfalls> started) : result(std::move(started)) {}
        Part(Part&&) = default;
        ~Part() {
            if (result.valid()) result.wait();
        }

        std::future<Shortfalls> result;
    };

    mutable ThreadPool pool_;
};

}  // namespace

DatasetPtr private_thread_pool(const DatasetPtr& input, std::size_t threads) {
    return std::make_shared<Pooled>(input, threads);
}

}  // namespace tpud::dataset
