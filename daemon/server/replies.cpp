#include "daemon/server/replies.hpp"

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
        line_ = std::move(reply);
    } else if (!reply.empty()) {
        line_.append(line_.empty() ? "[" : ",").append(reply);
    }
    for (SharedFd& descriptor : descriptors) descriptors_.push_back(std::move(descriptor));

    if (--awaited_ > 0 || line_.empty()) return;
    if (batch_) line_ += ']';
    charges_.clear();
    connection_->send(std::move(line_), std::move(descriptors_));
}

void Replies::check_room(std::size_t bytes, std::size_t descriptors) {
    const std::size_t limit = connection_->shared().limits.reply_bytes;
    if (line_.size() + bytes > limit) {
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
