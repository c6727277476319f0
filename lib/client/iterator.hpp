#pragma once

#include "lib/client/tensor_channel.hpp"

namespace tpud::client {

/// Names one pass over a dataset. Any process of the same user may read a shard of it.
struct Incarnation {
    std::string iterator;
    std::int64_t id = 0;
};

/// An iterator in the daemon, with a shard for each device. It is deleted by remove(), or else expires.
class Iterator {
public:
    /// `components` may have unknown dimensions.
    Iterator(Client& client, const std::vector<std::string>& devices, const std::vector<TensorSpec>& components);

    /// `dataset` is the JSON list of stages, and `file` the descriptor that its source reads, if any.
    Incarnation init(std::string_view dataset, std::int64_t max_buffer_size, std::optional<int> file = {});
    void remove();

private:
    Client* client_;
    std::string handle_;
};

/// Reads one shard, through shared memory. Bound to its channel's thread.
class ShardReader {
public:
    using Components = std::vector<Tensor>;

    /// A `timeout` of zero waits without limit. A call that times out has consumed nothing.
    ShardReader(TensorChannel& channel, Incarnation incarnation, std::size_t shard, Duration timeout = 60s)
        : channel_(&channel), incarnation_(std::move(incarnation)), shard_(shard), timeout_(timeout) {}

    /// Nothing at the end. The tensors go into Model::run() without a copy.
    std::optional<Components> next() { return finish(start()); }
    /// From one to `most` elements, stacked along an extra first dimension.
    std::optional<Components> next_many(std::size_t most) { return finish(start(most)); }

    /// The same in two steps, for several calls in flight. They get the elements in the order that they were started.
    CallId start(std::optional<std::size_t> most = {});
    std::optional<Components> finish(CallId call);

private:
    TensorChannel* channel_;
    Incarnation incarnation_;
    std::size_t shard_;
    Duration timeout_;
};

}  // namespace tpud::client
