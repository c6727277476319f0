#include "daemon/server/replies.hpp"

#include <utility>

#include "daemon/server/connection.hpp"
#include "lib/rpc/socket.hpp"

namespace tpud {
namespace {

std::string reply(std::string_view id, const auto& write_outcome) {
    if (id.empty()) return {};
    std::string storage;
    storage.reserve(256);
    JsonWriter json(std::move(storage));
    json.object([&] { write_outcome(json.raw(R"("jsonrpc":"2.0")").key("id").raw(id)); });
    return json.take();
}

}  // namespace

std::string result_reply(std::string_view id, const Call::WriteMembers& write, std::size_t descriptors) {
    return reply(id, [&](JsonWriter& json) {
        json.key("result").object([&] {
            if (write) write(json);
        });
        if (descriptors > 0) json.field("fds", descriptors);
    });
}

std::string error_reply(std::string_view id, rpc::Code code, const Error& error) {
    return reply(id, [&](JsonWriter& json) { rpc::write_error(json.key("error"), code, error); });
}

Replies::Replies(std::shared_ptr<Connection> connection, std::size_t requests, bool batch)
    : connection_(std::move(connection)), awaited_(requests), batch_(batch) {}

void Replies::add(std::string reply, std::vector<SharedFd> descriptors) {
    if (!batch_) {
        if (!reply.empty()) connection_->send(std::move(reply), std::move(descriptors));
        return;
    }
    if (!reply.empty()) bytes_ += pieces_.emplace_back(std::move(reply.insert(0, pieces_.empty() ? "[" : ","))).size();
    for (SharedFd& descriptor : descriptors) descriptors_.push_back(std::move(descriptor));

    if (--awaited_ > 0 || pieces_.empty()) return;
    charges_.clear();
    for (std::string& piece : pieces_) connection_->send_piece(std::move(piece), std::exchange(descriptors_, {}));
    connection_->send("]");
}

void Replies::check_room(std::size_t bytes, std::size_t descriptors) {
    const std::size_t limit = connection_->shared().limits.reply_bytes;
    if (bytes_ + bytes > limit) {
        fail(Status::ResourceExhausted, "the reply would be larger than the limit of {} bytes (max-reply-bytes)",
             limit);
    }
    if (descriptors_.size() + descriptors > rpc::max_descriptors_per_message) {
        fail(Status::ResourceExhausted, "a reply carries at most {} descriptors", rpc::max_descriptors_per_message);
    }
    if (batch_)
        charges_.push_back(connection_->shared().memory.charge(connection_->peer().user, bytes, "a batch's replies"));
}

}  // namespace tpud
