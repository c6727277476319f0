#pragma once

#include "lib/client/tensor_channel.hpp"

namespace tpud::client {

struct Membership {
    std::string device;
    /// Counts the sender.
    int group_size = 0;
    std::int32_t group_key = 0;
    /// Tells members on one device apart.
    int slot = 0;
    /// For each broadcast. Zero is without limit.
    Duration timeout = 60s;
};

/// One member of a broadcast group. Bound to its channel's thread. Its methods block, and throw Error.
class BroadcastGroup {
public:
    BroadcastGroup(TensorChannel& channel, Membership membership)
        : channel_(&channel), membership_(std::move(membership)) {}

    /// Returns once every member has come, with the tensor as they got it. `input` is then the caller's to change.
    Tensor send(std::int32_t instance_key, const Tensor& input);
    /// A large tensor lies in memory that all members share, and goes into Model::run() without a copy.
    Tensor receive(std::int32_t instance_key, const TensorSpec& spec);

    /// Ends the group for all its members.
    void release();

private:
    Tensor take_part(std::string_view method, std::int32_t instance_key, const TensorSpec& spec,
                     const std::function<void(JsonWriter&)>& write_role);

    TensorChannel* channel_;
    Membership membership_;
};

}  // namespace tpud::client
