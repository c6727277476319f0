#include "lib/client/broadcast.hpp"

#include "lib/tensor/json_encode.hpp"

namespace tpud::client {

Tensor BroadcastGroup::send(std::int32_t instance_key, const Tensor& input) {
    const Outgoing outgoing = channel_->offer(input);
    return take_part("collective.bcast_send", instance_key, input.spec,
                     [&](JsonWriter& json) { outgoing.write(json.key("input")); });
}

Tensor BroadcastGroup::receive(std::int32_t instance_key, const TensorSpec& spec) {
    return take_part("collective.bcast_recv", instance_key, spec, [&](JsonWriter& json) { encode_spec(json, spec); });
}

Tensor BroadcastGroup::take_part(std::string_view method, std::int32_t instance_key, const TensorSpec& spec,
                                 const std::function<void(JsonWriter&)>& write_role) {
    const auto params = [&](JsonWriter& json) {
        json.field("device", membership_.device).field("slot", membership_.slot);
        json.field("group_size", membership_.group_size).field("group_key", membership_.group_key);
        json.field("instance_key", instance_key).field("timeout_seconds", to_seconds(membership_.timeout));
        json.field("encoding", TensorChannel::encoding_for(spec.byte_size()));
        write_role(json);
    };
    const Duration patience = Client::patience_for(membership_.timeout);
    channel_->release_dropped();
    return channel_->receive(channel_->client().call({method, params}, patience).result["data"]);
}

void BroadcastGroup::release() {
    channel_->client().call(
        {"collective.release", [&](JsonWriter& json) { json.field("group_key", membership_.group_key); }});
}

}  // namespace tpud::client
