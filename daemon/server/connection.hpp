#pragma once

#include <unordered_set>

#include "daemon/memory_budget.hpp"
#include "daemon/server/large_messages.hpp"
#include "daemon/server/outbox.hpp"
#include "daemon/server/turns.hpp"
#include "lib/rpc/framer.hpp"
#include "lib/rpc/message_parser.hpp"

namespace tpud {

/// One client's socket: reads messages, sends lines, and slows a client that sends faster than it reads.
/// Bound to the loop's thread. The Server owns it while it is open, and its calls keep it alive after that.
class Connection : public std::enable_shared_from_this<Connection> {
public:
    /// From this many bytes, a message is parsed or written off the loop.
    static constexpr std::size_t large_message = 32 * KiB;

    /// Starts the next of a batch's requests, and says whether there are more.
    using Batch = std::function<bool()>;

    /// What all connections have in common.
    struct Shared {
        EventLoop& loop;
        const MethodTable& methods;
        const Limits& limits;
        MemoryBudget& memory;
        std::string admin_group;
        std::function<void(const Peer&)> on_closed;
        Turns turns{loop};
        PassedDescriptors passed{loop};
        rpc::MessageParser parser;
        Worker bulk_worker{loop, "tpud-json"};
        LargeMessages large_messages{loop, bulk_worker};
        std::vector<char> read_buffer = std::vector<char>(64 * KiB);
    };

    Connection(Shared& shared, UniqueFd socket, Peer peer);

    Shared& shared() const { return shared_; }
    const Peer& peer() const { return peer_; }
    bool open() const { return static_cast<bool>(socket_); }
    /// Asks the kernel, so it is true even before the loop has noticed.
    bool hung_up() const;
    std::size_t waiting_calls() const { return calls_.size(); }

    void send(std::string line, std::vector<SharedFd> descriptors = {});
    /// The start of a line, whose rest must follow at once.
    void send_piece(std::string text, std::vector<SharedFd> descriptors);
    /// Sends a notification, unless the client is behind with its reading. Says whether it did.
    bool notify(std::string_view method, const Call::WriteMembers& write_params);
    /// Notifications are to come, so the connection stays even when the client has no more to ask.
    void keep_open() { kept_open_ = true; }

    /// Abandons the waiting calls, tells the client so if that needs no waiting, and hangs up.
    void close(const Error& why);

    /// Up to `count` of the descriptors received, oldest first.
    std::vector<PassedFd> take_descriptors(std::size_t count);
    /// For a Call that outlasts its handler.
    void hold(CallPtr call) { calls_.insert(std::move(call)); }
    void release(const CallPtr& call);

private:
    struct Passed {
        PassedFd fd;
        /// Where in the stream the bytes that it came with end.
        std::uint64_t offset;
    };

    void on_ready();
    void on_changed();
    void wake();
    void take_turn();
    void end_turn();
    void close_on_failure(const Task& action);
    void send_replies();
    void receive();
    void serve_messages(Instant deadline);
    void serve(const rpc::Frame& frame);
    void parse_off_loop(std::string_view text);
    void refuse(const Error& error);
    void end_message();
    void account_for_buffers();
    void update_watches();
    bool congested() const;
    bool wants_input() const { return !input_ended_ && !backlog_ && !congested(); }
    bool has_work() const { return batch_ || (backlog_ && !congested()); }

    Shared& shared_;
    Peer peer_;
    UniqueFd socket_;
    rpc::Framer framer_;
    std::deque<Passed> descriptors_;
    Batch batch_;
    /// Set while a large message is dispatched. It frees the tree, and lets the next be parsed.
    Task after_message_;
    Outbox outbox_;
    std::unordered_set<CallPtr> calls_;
    Charge buffers_;
    std::size_t buffers_charged_ = 0;

    /// It is having a turn, or waiting for one.
    bool awake_ = false;
    bool has_input_ = false;
    bool input_ended_ = false;
    /// The framer may hold more messages.
    bool backlog_ = false;
    bool parsing_ = false;
    bool kept_open_ = false;

    FdWatch readable_;
    FdWatch writable_;
    /// Only an edge shows that the client has read, or that one whose requests we leave unread has hung up.
    FdWatch changed_;
};

}  // namespace tpud
