#pragma once

#include "daemon/memory_budget.hpp"
#include "daemon/server/call.hpp"

namespace tpud {

/// Gathers the replies to one message, which is one request or a batch, and sends them as a line.
class Replies {
public:
    Replies(std::shared_ptr<Connection> connection, std::size_t requests, bool batch);

    /// Once for each request. A notification's reply is empty.
    void add(std::string reply, std::vector<SharedFd> descriptors = {});

    /// Throws `ResourceExhausted` if this much more would be past a limit.
    void check_room(std::size_t bytes, std::size_t descriptors);

private:
    std::shared_ptr<Connection> connection_;
    std::size_t awaited_;
    bool batch_;
    /// Of a batch's line. Growing one string of up to max-reply-bytes would stall the loop.
    std::vector<std::string> pieces_;
    std::size_t bytes_ = 0;
    /// A batch holds its early replies for as long as its slowest call takes.
    std::vector<Charge> charges_;
    std::vector<SharedFd> descriptors_;
};

/// `id` is JSON. With an empty one, as for a notification, there is no reply.
std::string result_reply(std::string_view id, const Call::WriteMembers& write, std::size_t descriptors = 0);
std::string error_reply(std::string_view id, rpc::Code code, const Error& error);

}  // namespace tpud
