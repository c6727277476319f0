#pragma once

#include "daemon/server/turns.hpp"
#include "lib/rpc/message_parser.hpp"
#include "lib/runtime/worker.hpp"

namespace tpud {

/// Parses large messages on a worker. That takes up to forty times the memory of the text, so there is one tree at a
/// time, and the memory goes back to the system when they stop coming. Bound to the loop's thread.
class LargeMessages {
public:
    struct Message {
        /// Asked for when its turn has come.
        std::function<std::string()> text;
        /// Has to see that `done` is called, once the tree is no longer needed.
        std::function<void(const Failure&, const std::shared_ptr<const Json>& tree, Task done)> parsed;
        /// After the tree has been freed.
        Task finished;
    };

    LargeMessages(EventLoop& loop, Worker& worker);

    void parse(const Peer& peer, Message message);

private:
    void start(const Message& message);
    void start_next();
    void give_back_memory();

    Worker& worker_;
    RoundRobin waiting_;
    bool busy_ = false;
    /// Used, and destroyed, on the worker.
    std::shared_ptr<rpc::MessageParser> parser_;
    Timer quiet_;
};

}  // namespace tpud
