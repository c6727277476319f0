#pragma once

#include <deque>

#include "lib/dataset/dataset.hpp"

namespace tpud {

/// A stretch of a dataset that is computed in one go: the next `depth` elements of every shard. Each shard's lie side
/// by side, so that several of them are one tensor without a copy.
struct Round {
    std::uint64_t first = 0;
    std::size_t count = 0;
    std::size_t shards = 1;
    std::size_t depth = 1;
    /// For each component, its slots.
    std::vector<Tensor> columns;
    /// In the order of their slots.
    dataset::Shortfalls shortfalls;

    std::size_t slots() const { return std::min(count, shards) * depth; }
    std::size_t slot_of(std::uint64_t index) const { return index % shards * depth + (index - first) / shards; }
};

/// Neighbouring elements of one shard, all of one shape, or a single one that failed.
struct ElementRun {
    std::size_t count = 1;
    /// Of one element.
    std::vector<TensorSpec> specs;
    std::vector<Tensor> components;
    std::optional<Error> error;
};

/// Deals element i to shard i mod N, and decides how far to read ahead. It only keeps the books: it has no threads,
/// and never waits.
class ShardBuffer {
public:
    /// No shard may get further than `limit` elements ahead of another. `parallelism` is the dataset's.
    ShardBuffer(dataset::Layout layout, std::size_t shards, std::uint64_t limit, std::size_t parallelism);

    const dataset::Layout& layout() const { return layout_; }
    const std::vector<std::uint64_t>& consumed() const { return consumed_; }
    /// How many elements have been handed out for computing.
    std::uint64_t planned() const { return planned_; }
    std::size_t round_elements() const { return depth_ * shards(); }
    /// The most that its rounds ever take at once. Not an integer, since a client's numbers could overflow one.
    double most_bytes() const;

    /// The next round, without its contents, if it is time to compute it.
    std::optional<Round> due() const;
    /// That round is being computed.
    void begin(const Round& round) { planned_ += round.count; }
    /// It is done. Rounds arrive in order.
    void add(Round round) { rounds_.push_back(std::move(round)); }

    std::uint64_t next_index(std::size_t shard) const { return consumed_[shard] * shards() + shard; }
    bool at_end(std::size_t shard) const { return next_index(shard) >= layout_.size; }
    /// The shard that must be read before this one can go on, if any.
    std::optional<std::size_t> blocker(std::size_t shard) const;

    /// The shard's next element, if it may have it and it has been computed; with `most`, up to that many, stacked.
    /// Not for a shard at its end.
    std::optional<ElementRun> peek(std::size_t shard, std::optional<std::size_t> most) const;
    void consume(std::size_t shard, std::size_t count);
    /// Frees the rounds. Nothing can be read afterwards.
    void clear() { rounds_.clear(); }

private:
    std::size_t shards() const { return consumed_.size(); }

    dataset::Layout layout_;
    std::vector<std::uint64_t> consumed_;
    std::uint64_t limit_;
    std::size_t depth_;
    /// The shard whose next element is the earliest.
    std::size_t slowest_ = 0;
    /// One past the latest element that has been consumed.
    std::uint64_t front_ = 0;
    std::uint64_t planned_ = 0;
    std::deque<Round> rounds_;
};

}  // namespace tpud
