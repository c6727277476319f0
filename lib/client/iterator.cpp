#include "lib/client/iterator.hpp"

namespace tpud::client {
namespace {

constexpr Duration init_timeout = 60s;

}  // namespace

Iterator::Iterator(Client& client, const std::vector<std::string>& devices, const std::vector<TensorSpec>& components)
    : client_(&client) {
    const auto params = [&](JsonWriter& json) {
        json.field("devices", devices);
        json.key("output_types").array([&] {
            for (const TensorSpec& spec : components) json.value(spec.dtype);
        });
        json.key("output_shapes").array([&] {
            for (const TensorSpec& spec : components) json.value(spec.shape.dims());
        });
    };
    handle_ = client.call({"iterator.create", params}).result["iterator"].text();
}

Incarnation Iterator::init(std::string_view dataset, std::int64_t max_buffer_size, std::optional<int> file) {
    const std::string stages = JsonView::parse(dataset).dump();
    Request request{"iterator.init", [&](JsonWriter& json) {
                        json.field("iterator", handle_).field("max_buffer_size", max_buffer_size);
                        json.field("timeout_seconds", to_seconds(init_timeout)).key("dataset").raw(stages);
                    }};
    if (file) request.descriptors = {*file};
    return {handle_, client_->call(request, Client::patience_for(init_timeout)).result["incarnation_id"].integer()};
}

void Iterator::remove() {
    client_->call({"iterator.delete", [&](JsonWriter& json) { json.field("iterator", handle_); }});
}

CallId ShardReader::start(std::optional<std::size_t> most) {
    const auto params = [&](JsonWriter& json) {
        json.field("iterator", incarnation_.iterator)
            .field("incarnation_id", incarnation_.id)
            .field("shard_num", shard_)
            .field("max_elements", most)
            .field("encoding", "shared")
            .field("timeout_seconds", to_seconds(timeout_));
    };
    channel_->release_dropped();
    return channel_->client().send({"iterator.get_next_from_shard", params});
}

std::optional<ShardReader::Components> ShardReader::finish(CallId call) {
    JsonView result;
    try {
        result = channel_->client().wait(call, Client::patience_for(timeout_)).result;
    } catch (const RemoteError& error) {
        if (error.status() == Status::OutOfRange) return std::nullopt;
        throw;
    }
    Components components;
    for (const JsonView& component : result["components"].items()) components.push_back(channel_->receive(component));
    return components;
}

}  // namespace tpud::client
