#include "daemon/server/connection.hpp"

#include <poll.h>

#include <utility>

#include "daemon/server/dispatch.hpp"
#include "daemon/server/impatience.hpp"
#include "daemon/server/replies.hpp"
#include "lib/rpc/socket.hpp"
#include "lib/runtime/log.hpp"

namespace tpud {
namespace {

constexpr std::size_t most_waiting_calls = 256;
constexpr std::size_t short_reply = 1 * KiB;
constexpr std::size_t most_unsent_bytes = 2 * MiB;
/// Buffers are charged to their user in steps of this size, and the first is free.
constexpr std::size_t buffer_step = 512 * KiB;

}  // namespace

Connection::Connection(Shared& shared, UniqueFd socket, Peer peer)
    : shared_(shared),
      peer_(std::move(peer)),
      socket_(std::move(socket)),
      framer_({.bytes = shared.limits.message_bytes, .nesting = shared.limits.nesting}),
      readable_(shared.loop, socket_.get(), FdWatch::For::Readable,
                [this] {
                    has_input_ = true;
                    on_ready();
                }),
      writable_(shared.loop, socket_.get(), FdWatch::For::Writable, [this] { on_ready(); }),
      changed_(shared.loop, socket_.get(), FdWatch::For::Changed, [this] { on_changed(); }) {
    readable_.start();
}

void Connection::on_ready() {
    if (awake_) {
        // They would fire in every round until its turn has come.
        readable_.stop();
        writable_.stop();
    } else if (shared_.turns.vacant()) {
        take_turn();
    } else {
        wake();
    }
}

void Connection::on_changed() {
    if (outbox_.held_back()) {
        has_input_ = true;
        wake();
    } else if (hung_up()) {
        close({Status::Cancelled, "the client hung up"});
    }
}

void Connection::wake() {
    if (!open() || std::exchange(awake_, true)) return;
    // Everybody's large messages wait for a large batch, so it must not queue behind its process's other connections.
    static const Peer express_lane;
    shared_.turns.wait(after_message_ ? express_lane : peer_, [self = shared_from_this()] { self->take_turn(); });
}

/// All that a connection does happens in a turn, which the loop starts.
void Connection::take_turn() {
    if (!open()) return;
    const auto self = shared_from_this();
    const Instant began = now();
    awake_ = true;
    close_on_failure([&] {
        if (has_input_ && wants_input()) receive();
        serve_messages(began + Turns::length);
    });
    // Waking a client costs more than a short reply does. When they go out together, fewer find theirs asleep.
    if (outbox_.bytes() > 0 && outbox_.bytes() <= short_reply && !has_work()) {
        shared_.turns.at_end_of_round([self] { self->end_turn(); });
    } else {
        end_turn();
    }
    shared_.turns.count(now() - began);
}

void Connection::end_turn() {
    if (!open()) return;
    close_on_failure([this] {
        send_replies();
        account_for_buffers();
        update_watches();
    });
    awake_ = false;
    if (has_work() || (has_input_ && wants_input())) wake();
}

void Connection::close_on_failure(const Task& action) {
    try {
        action();
    } catch (const std::exception&) {
        const Error error = Error::current();
        log::debug("dropping client {}: {}", static_cast<std::uint64_t>(peer_.id), error.message());
        refuse(error);
        close(error);
    }
}

/// A client that wrote its requests and left still has those that were read started, however many turns they take.
void Connection::send_replies() {
    try {
        outbox_.flush(socket_.get());
        if (outbox_.held_back() && hung_up()) fail(Status::Cancelled, "the client hung up");
    } catch (const Error&) {
        if (!has_work() || !hung_up()) throw;
        outbox_ = {};
    }
}

void Connection::receive() {
    const bool room = shared_.passed.has_room(peer_.user);
    std::optional<Impatience> impatience;
    if (!room) impatience.emplace();
    std::optional<rpc::Received> received = rpc::receive_some(
        socket_.get(), shared_.read_buffer, room ? rpc::Descriptors::Wanted : rpc::Descriptors::Unwanted);
    impatience.reset();
    // An edge does not come again for what is left.
    has_input_ = received && outbox_.held_back();
    if (!received) return;

    backlog_ = true;
    framer_.feed({shared_.read_buffer.data(), received->size});
    if (received->size == 0) {
        input_ended_ = true;
        framer_.finish();
    }
    for (UniqueFd& fd : received->descriptors)
        descriptors_.push_back({shared_.passed.adopt(peer_.user, std::move(fd)), framer_.fed()});
    if (received->descriptors_lost) {
        fail(Status::ResourceExhausted, "the descriptors that came with the message were lost: {}",
             room ? "the daemon has run out of descriptors" : "too many that this user passed are still open");
    }
    constexpr std::size_t most = rpc::max_descriptors_per_message;
    if (received->descriptors.size() > most || descriptors_.size() > 2 * most)
        fail(Status::ResourceExhausted, "too many descriptors: a message carries at most {}", most);
}

void Connection::serve_messages(Instant deadline) {
    for (int served = 0; open() && has_work(); ++served) {
        if (served > 0 && now() > deadline) break;
        if (Batch batch = std::exchange(batch_, nullptr)) {
            if (batch() && open()) batch_ = std::move(batch);
        } else {
            const std::optional<rpc::Frame> frame = framer_.next();
            backlog_ = frame.has_value();
            if (!frame) break;
            serve(*frame);
            if (parsing_) break;
        }
        if (!batch_) end_message();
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
            message = shared_.parser.parse(frame.text);
        } catch (const Error& error) {
            refuse(error);
            return;
        }
        batch_ = dispatch(shared_from_this(), message, false);
    }
}

/// The connection leaves its framer alone meanwhile, which keeps `text` valid and its messages in order.
void Connection::parse_off_loop(std::string_view text) {
    parsing_ = true;
    const auto self = shared_from_this();
    const auto parsed = [this, self](const Failure& failure, const std::shared_ptr<const Json>& tree, Task done) {
        after_message_ = std::move(done);
        if (failure) refuse(*failure);
        if (!failure && open()) batch_ = dispatch(self, tree, true);
        batch_ ? wake() : end_message();
    };
    const auto resume = [this, self] {
        parsing_ = false;
        wake();
    };
    shared_.large_messages.parse(peer_,
                                 {[self, text] { return std::string(self->open() ? text : "0"); }, parsed, resume});
}

void Connection::refuse(const Error& error) {
    const bool syntax = error.status() == Status::InvalidArgument;
    send(error_reply("null", syntax ? rpc::Code::ParseError : rpc::Code::InvalidRequest, error));
}

void Connection::end_message() {
    // Descriptors that it brought but did not count must not pass for the next one's.
    while (!descriptors_.empty() && descriptors_.front().offset <= framer_.consumed()) descriptors_.pop_front();
    if (after_message_) std::exchange(after_message_, nullptr)();
}

std::vector<PassedFd> Connection::take_descriptors(std::size_t count) {
    std::vector<PassedFd> taken;
    for (; taken.size() < count && !descriptors_.empty(); descriptors_.pop_front()) {
        taken.push_back(std::move(descriptors_.front().fd));
    }
    return taken;
}

void Connection::send(std::string line, std::vector<SharedFd> descriptors) {
    line += '\n';
    send_piece(std::move(line), std::move(descriptors));
}

void Connection::send_piece(std::string text, std::vector<SharedFd> descriptors) {
    if (!open()) return;
    outbox_.push(std::move(text), std::move(descriptors));
    // Not at once: a failure would close the connection under the feet of whoever is replying.
    wake();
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
    if (calls_.erase(call) > 0) wake();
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
    // libevent cannot watch one descriptor for both levels and edges. While there is something to send, the failure to
    // send it tells of a hang-up.
    const bool sending = outbox_.bytes() > 0 && !outbox_.held_back();
    const bool by_edges =
        !sending && (outbox_.held_back() || (input_ended_ && !backlog_) || calls_.size() >= most_waiting_calls);
    if (!by_edges) changed_.stop();
    writable_.set_active(sending);
    readable_.set_active(!by_edges && wants_input());
    changed_.set_active(by_edges);
}

/// A client that has only stopped writing still gets its replies. POLLHUP means that it has stopped reading too.
bool Connection::hung_up() const {
    pollfd state{.fd = socket_.get()};
    return ::poll(&state, 1, 0) > 0;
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
    changed_.stop();
    std::optional<Impatience> impatience;
    if (!input_ended_) impatience.emplace();
    socket_ = {};
    impatience.reset();
    descriptors_.clear();
    batch_ = nullptr;
    end_message();
    outbox_ = {};
    buffers_ = nullptr;
    shared_.on_closed(peer_);
}

}  // namespace tpud
