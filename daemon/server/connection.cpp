#include "daemon/server/connection.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <nlohmann/json.hpp>
#include <poll.h>

#include <utility>

#include "daemon/server/dispatch.hpp"
#include "daemon/server/replies.hpp"
#include "lib/rpc/socket.hpp"
#include "lib/runtime/log.hpp"

namespace tpud {
namespace {

constexpr int messages_per_turn = 64;
constexpr std::size_t most_waiting_calls = 256;
constexpr std::size_t most_unsent_bytes = 2 * MiB;
/// Buffers are charged to their user in steps of this size, and the first is free.
constexpr std::size_t buffer_step = 512 * KiB;

}  // namespace

Connection::Connection(Shared& shared, UniqueFd socket, Peer peer)
    : shared_(shared),
      peer_(std::move(peer)),
      socket_(std::move(socket)),
      framer_({.bytes = shared.limits.message_bytes, .nesting = shared.limits.nesting}),
      readable_(shared.loop, socket_.get(), FdWatch::For::Readable, [this] { take_turn(&Connection::receive); }),
      writable_(shared.loop, socket_.get(), FdWatch::For::Writable, [this] { take_turn(nullptr); }),
      next_turn_(shared.loop, [this] { take_turn(nullptr); }) {
    readable_.start();
}

/// All that a connection does happens in a turn, which the loop starts. Any failure in one ends the connection.
void Connection::take_turn(void (Connection::*first)()) {
    const auto self = shared_from_this();
    in_turn_ = true;
    try {
        if (first != nullptr) (this->*first)();
        serve_messages();
        if (open()) {
            outbox_.flush(socket_.get());
            account_for_buffers();
            update_watches();
        }
    } catch (const std::exception&) {
        const Error error = Error::current();
        log::debug("dropping client {}: {}", static_cast<std::uint64_t>(peer_.id), error.message());
        refuse(error);
        close(error);
    }
    in_turn_ = false;
}

void Connection::receive() {
    std::optional<rpc::Received> received = rpc::receive_some(socket_.get(), shared_.read_buffer);
    if (!received) return;
    backlog_ = true;
    framer_.feed({shared_.read_buffer.data(), received->size});
    if (received->size == 0) {
        input_ended_ = true;
        framer_.finish();
    }
    for (UniqueFd& fd : received->descriptors) descriptors_.push_back({std::move(fd), framer_.fed()});
    if (received->descriptors_lost || descriptors_.size() > 2 * rpc::max_descriptors_per_message) {
        fail(Status::ResourceExhausted, "too many descriptors: a message carries at most {}, if the daemon has room",
             rpc::max_descriptors_per_message);
    }
}

void Connection::serve_messages() {
    for (int served = 0; backlog_ && open() && !congested() && served < messages_per_turn; ++served) {
        const std::optional<rpc::Frame> frame = framer_.next();
        backlog_ = frame.has_value();
        if (frame) serve(*frame);
        if (frame && !parsing_) drop_unclaimed_descriptors();
    }
}

void Connection::serve(const rpc::Frame& frame) {
    if (frame.error) {
        refuse(*frame.error);
    } else if (frame.text.size() >= large_message) {
        parse_off_loop(frame.text);
    } else {
        std::shared_ptr<const Json> message;
        try {
            message = std::make_shared<const Json>(parse_json(frame.text));
        } catch (const Error& error) {
            refuse(error);
            return;
        }
        dispatch(shared_from_this(), message, false);
    }
}

/// The connection leaves its framer alone meanwhile, which keeps `text` valid and its messages in order.
/// A tree takes up to twenty times the memory of its text, so connections take turns to have one.
void Connection::parse_off_loop(std::string_view text) {
    parsing_ = true;
    shared_.parses.emplace_back([self = shared_from_this(), text] { self->parse(text); });
    if (shared_.parses.size() == 1) shared_.parses.front()();
}

void Connection::parse(std::string_view text) {
    const auto message = std::make_shared<std::shared_ptr<const Json>>();
    const auto free_tree = [message, large = text.size() > MiB] {
        message->reset();
        if (large) ::malloc_trim(0);
    };
    const auto next = [this, self = shared_from_this()](const Failure&) {
        parsing_ = false;
        if (open()) next_turn_.start(0s);
        shared_.parses.pop_front();
        if (!shared_.parses.empty()) shared_.parses.front()();
    };
    shared_.bulk_worker.submit(
        [message, text = std::string(open() ? text : "0")] {
            *message = std::make_shared<const Json>(parse_json(text));
        },
        [this, message, free_tree, next](const Failure& failure) {
            if (open()) failure ? refuse(*failure) : dispatch(shared_from_this(), *message, true);
            drop_unclaimed_descriptors();
            shared_.bulk_worker.submit(free_tree, next);
        });
}

void Connection::refuse(const Error& error) {
    const bool syntax = error.status() == Status::InvalidArgument;
    send(error_reply("null", syntax ? rpc::Code::ParseError : rpc::Code::InvalidRequest, error));
}

/// Descriptors that a message brought but did not count must not pass for the next one's.
void Connection::drop_unclaimed_descriptors() {
    while (!descriptors_.empty() && descriptors_.front().offset <= framer_.consumed()) descriptors_.pop_front();
}

std::vector<UniqueFd> Connection::take_descriptors(std::size_t count) {
    std::vector<UniqueFd> taken;
    for (; taken.size() < count && !descriptors_.empty(); descriptors_.pop_front()) {
        taken.push_back(std::move(descriptors_.front().fd));
    }
    return taken;
}

void Connection::send(std::string line, std::vector<SharedFd> descriptors) {
    if (!open()) return;
    outbox_.push(std::move(line), std::move(descriptors));
    // Not at once: a failure would close the connection under the feet of whoever is replying.
    if (!in_turn_ && !next_turn_.active()) next_turn_.start(0s);
}

bool Connection::notify(std::string_view method, const Call::WriteMembers& write_params) {
    if (!open() || outbox_.bytes() > most_unsent_bytes) return false;
    JsonWriter json;
    json.object([&] {
        json.field("jsonrpc", "2.0").field("method", method).key("params").object([&] { write_params(json); });
    });
    send(json.take());
    return true;
}

void Connection::release(const CallPtr& call) {
    if (calls_.erase(call) > 0 && open() && !in_turn_ && !next_turn_.active()) next_turn_.start(0s);
}

bool Connection::congested() const {
    return parsing_ || calls_.size() >= most_waiting_calls || outbox_.bytes() > most_unsent_bytes;
}

void Connection::account_for_buffers() {
    const std::size_t bytes = (framer_.memory() + outbox_.bytes()) / buffer_step * buffer_step;
    if (bytes == buffers_charged_) return;
    buffers_ = nullptr;
    buffers_ = shared_.memory.charge(peer_.user, bytes, "this connection's buffers");
    buffers_charged_ = bytes;
}

void Connection::update_watches() {
    const bool finished = input_ended_ && !backlog_ && !parsing_ && calls_.empty() && outbox_.bytes() == 0;
    if (finished && !kept_open_) {
        close({Status::Cancelled, "the client has finished"});
        return;
    }
    writable_.set_active(outbox_.bytes() > 0);
    readable_.set_active(!input_ended_ && !backlog_ && !congested());
    if (backlog_ && !congested()) next_turn_.start(0s);

    const bool deaf = (input_ended_ && !backlog_) || calls_.size() >= most_waiting_calls;
    if (deaf && !hang_up_) {
        twin_ = UniqueFd(::fcntl(socket_.get(), F_DUPFD_CLOEXEC, 0));
        if (!twin_) fail_errno("cannot watch the connection");
        hang_up_.emplace(shared_.loop, twin_.get(), FdWatch::For::Changed,
                         [this] { take_turn(&Connection::check_hang_up); });
    }
    if (hang_up_) hang_up_->set_active(deaf);
}

/// A client that has only stopped writing still gets its replies. POLLHUP means that it has stopped reading too.
bool Connection::hung_up() const {
    pollfd state{.fd = socket_.get()};
    return ::poll(&state, 1, 0) > 0;
}

void Connection::check_hang_up() {
    if (hung_up()) close({Status::Cancelled, "the client hung up"});
}

void Connection::close(const Error& why) {
    if (!open()) return;
    const auto self = shared_from_this();
    for (const CallPtr& call : std::exchange(calls_, {})) call->abandon(why);
    try {
        outbox_.flush(socket_.get());
    } catch (const Error& error) {
        log::debug("client {} missed its last replies: {}", static_cast<std::uint64_t>(peer_.id), error.message());
    }
    readable_.stop();
    writable_.stop();
    next_turn_.stop();
    hang_up_.reset();
    twin_ = {};
    socket_ = {};
    descriptors_.clear();
    outbox_ = {};
    buffers_ = nullptr;
    shared_.on_closed(peer_);
}

}  // namespace tpud
