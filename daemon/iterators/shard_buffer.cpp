#include "daemon/iterators/shard_buffer.hpp"

#include <algorithm>
#include <bit>

#include "lib/base/arithmetic.hpp"

namespace tpud {
namespace {

/// Large enough to hide the cost of passing a round between threads, and small enough to stay in the cache.
constexpr std::size_t round_bytes = 8 * MiB;
constexpr std::size_t most_round_elements = 4096;
/// However large the limit, no more than this is computed ahead of the fastest shard.
constexpr std::size_t most_rounds_ahead = 64;

/// Mostly a power of two, so that the usual requests for many elements divide it.
std::size_t choose_depth(const dataset::Layout& layout, std::size_t shards, std::uint64_t limit,
                         std::size_t parallelism) {
    const std::size_t fit =
        std::min(most_round_elements, round_bytes / std::max<std::size_t>(layout.element_bytes(), 1));
    const std::size_t wanted = std::max(std::bit_floor(fit / shards), divide_up(parallelism, shards));
    return std::clamp<std::uint64_t>(limit, 1, wanted);
}

}  // namespace

ShardBuffer::ShardBuffer(dataset::Layout layout, std::size_t shards, std::uint64_t limit, std::size_t parallelism)
    : layout_(std::move(layout)),
      consumed_(shards),
      limit_(std::min(limit, divide_up<std::uint64_t>(layout_.size, shards))),
      depth_(choose_depth(layout_, shards, limit_, parallelism)) {}

double ShardBuffer::most_bytes() const {
    // The window rarely starts or ends where a round does.
    const double elements =
        (static_cast<double>(limit_) + 2.0 * static_cast<double>(depth_)) * static_cast<double>(shards());
    return std::min(elements, static_cast<double>(layout_.size)) *
           static_cast<double>(std::max<std::size_t>(layout_.element_bytes(), 1));
}

std::optional<Round> ShardBuffer::due() const {
    const std::uint64_t horizon = std::min({layout_.size, front_ + most_rounds_ahead * round_elements(),
                                            next_index(slowest_) + std::max<std::uint64_t>(limit_ * shards(), 1)});
    if (planned_ >= horizon) return std::nullopt;
    return Round{planned_, std::min<std::uint64_t>(round_elements(), layout_.size - planned_), shards(), depth_};
}

std::optional<std::size_t> ShardBuffer::blocker(std::size_t shard) const {
    if (next_index(shard) <= next_index(slowest_) + limit_ * shards()) return std::nullopt;
    return slowest_;
}

std::optional<ElementRun> ShardBuffer::peek(std::size_t shard, std::optional<std::size_t> most) const {
    if (rounds_.empty() || blocker(shard)) return std::nullopt;
    const std::uint64_t index = next_index(shard);
    const std::size_t place = (index - rounds_.front().first) / round_elements();
    if (place >= rounds_.size()) return std::nullopt;

    const Round& round = rounds_[place];
    const std::size_t slot = round.slot_of(index);
    ElementRun run{.count =
                       std::min(most.value_or(1), divide_up<std::size_t>(round.first + round.count - index, shards()))};
    std::optional<std::int64_t> rows;
    const auto odd = std::ranges::lower_bound(round.shortfalls, slot, {}, &dataset::Shortfall::slot);
    if (odd != round.shortfalls.end()) {
        run.count = std::clamp<std::size_t>(odd->slot - slot, 1, run.count);
        if (odd->slot == slot && odd->error) return ElementRun{.error = odd->error};
        if (odd->slot == slot) rows = odd->rows;
    }
    for (std::size_t c = 0; c < round.columns.size(); ++c) {
        const TensorSpec& whole = layout_.components[c];
        const TensorSpec spec{whole.dtype, rows ? whole.shape.row().stacked(*rows) : whole.shape};
        const Tensor& column = round.columns[c];
        run.specs.push_back(spec);
        run.components.push_back(
            {{spec.dtype, most ? spec.shape.stacked(static_cast<std::int64_t>(run.count)) : spec.shape},
             column.bytes.subspan(slot * whole.byte_size(), run.count * spec.byte_size()),
             column.owner});
    }
    return run;
}

void ShardBuffer::consume(std::size_t shard, std::size_t count) {
    consumed_[shard] += count;
    front_ = std::max(front_, next_index(shard) - shards() + 1);
    slowest_ = static_cast<std::size_t>(std::ranges::min_element(consumed_) - consumed_.begin());
    while (!rounds_.empty() && rounds_.front().first + rounds_.front().count <= next_index(slowest_)) {
        rounds_.pop_front();
    }
}

}  // namespace tpud
