#include "lib/client/client.hpp"

#include <poll.h>

#include <algorithm>
#include <utility>

#include "lib/base/bytes.hpp"
#include "lib/client/connect.hpp"

namespace tpud::client {
namespace {

constexpr const char* no_answer = "no_answer";

[[noreturn]] void throw_remote(const JsonView& error) {
    const JsonView data = error["data"];
    throw RemoteError(Error(from_name<Status>(data["status"].text_or("")).value_or(Status::Internal),
                            error["message"].text(), data["reason"].text_or(""), data["hint"].text_or("")),
                      static_cast<rpc::Code>(error["code"].integer()));
}

/// The daemon writes a line's result, or its parameters, after members that hold no text of anyone else's.
std::string member_text(std::string_view line, std::string_view key, bool followed_by_fds) {
    const std::size_t start = line.find(key) + key.size();
    return std::string(line.substr(start, line.rfind(followed_by_fds ? ',' : '}') - start));
}

}  // namespace

Client::Client(std::string socket_path)
    : path_(std::move(socket_path)), socket_(connect_to_daemon(path_)), chunk_(64 * KiB) {}

Reply Client::call(const Request& request, Duration patience) {
    const CallId id = send(request);
    try {
        return wait(id, patience);
    } catch (const Error& error) {
        if (error.reason() == no_answer) unwanted_.insert(id);
        throw;
    }
}

CallId Client::send(const Request& request) {
    const CallId id{++calls_};
    write(request, id);
    flush(request.descriptors);
    return id;
}

void Client::notify(const Request& request) {
    write(request, std::nullopt);
    if (!request.descriptors.empty()) flush(request.descriptors);
}

void Client::flush() { flush({}); }

void Client::write(const Request& request, std::optional<CallId> id) {
    // Descriptors go with the first byte, which has to be their own message's.
    if (!request.descriptors.empty()) flush();
    JsonWriter json;
    json.object([&] {
        json.field("jsonrpc", "2.0").field("method", request.method);
        if (id) json.field("id", static_cast<std::uint64_t>(*id));
        if (request.params) json.key("params").object([&] { request.params(json); });
        if (!request.descriptors.empty()) json.field("fds", request.descriptors.size());
    });
    unsent_.append(json.text()).push_back('\n');
}

void Client::flush(std::span<const int> descriptors) {
    const std::string text = std::exchange(unsent_, {});
    for (std::string_view rest = text; !rest.empty();) {
        std::size_t sent = 0;
        try {
            sent = rpc::send_some(socket_.get(), rest, descriptors);
        } catch (const Error& error) {
            if (error.status() != Status::Unavailable) throw;
            // The daemon may have said why it hung up.
            while (await(POLLIN, now())) continue;
            hung_up();
        }
        if (sent > 0) descriptors = {};
        rest.remove_prefix(sent);
        // It reads meanwhile, because the daemon stops reading from a client that does not.
        if (sent == 0 && !await(POLLIN | POLLOUT, now() + 4 * usual_patience)) {
            socket_ = {};
            fail(Status::DeadlineExceeded, "tpud has stopped reading from {}", path_);
        }
    }
}

Reply Client::wait(CallId id, Duration patience) {
    patience = std::min<Duration>(patience, std::max(limit_, now()) - now());
    const Instant deadline = now() + patience;
    for (;;) {
        if (auto arrival = arrivals_.extract(id)) {
            if (arrival.mapped().error) throw_remote(arrival.mapped().error);
            return std::move(arrival.mapped().reply);
        }
        if (refusal_) throw_remote(std::exchange(refusal_, {}));
        if (!await(POLLIN, deadline)) {
            throw Error(Status::DeadlineExceeded,
                        fmt::format("tpud did not answer within {:.3g} s", to_seconds(patience)), no_answer,
                        "see whether it is well: systemctl status tpud");
        }
    }
}

std::optional<Reply> Client::next_notification(Instant deadline) {
    while (notifications_.empty()) {
        if (!await(POLLIN, deadline)) return std::nullopt;
    }
    Reply notification = std::move(notifications_.front());
    notifications_.pop_front();
    return notification;
}

/// Waits for the socket, and takes in what has arrived. False if the deadline came first.
bool Client::await(short events, Instant deadline) {
    if (!socket_) hung_up();
    const Duration left = std::max<Duration>(std::min(deadline, limit_) - now(), 0s);
    const timespec timeout{.tv_sec = left / 1s, .tv_nsec = (left % 1s).count()};
    pollfd state{.fd = socket_.get(), .events = events};
    const int ready = ::ppoll(&state, 1, &timeout, nullptr);
    if (ready < 0 && errno != EINTR) fail_errno("cannot wait for tpud");
    if ((state.revents & ~POLLOUT) != 0) receive();
    return ready != 0;
}

void Client::receive() {
    std::optional<rpc::Received> received;
    try {
        received = rpc::receive_some(socket_.get(), chunk_);
    } catch (const Error&) {
        hung_up();
    }
    if (!received) return;
    if (received->size == 0) hung_up();
    std::ranges::move(received->descriptors, std::back_inserter(descriptors_));

    std::string_view bytes(chunk_.data(), received->size);
    for (std::size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos; bytes.remove_prefix(end + 1)) {
        const std::string_view tail = bytes.substr(0, end);
        take_line(unread_.empty() ? tail : std::exchange(unread_, {}).append(tail));
    }
    unread_ += bytes;
}

void Client::take_line(std::string_view line) {
    const JsonView message = JsonView::parse(line);
    if (message["method"]) {
        notifications_.push_back({message["params"], member_text(line, R"("params":)", false)});
        return;
    }
    if (!message["id"]) {
        refusal_ = message["error"];
        return;
    }
    const auto id = static_cast<CallId>(message["id"].integer());
    Arrival arrival{.error = message["error"]};
    if (!arrival.error) arrival.reply = take_reply(message, line);
    if (unwanted_.erase(id) == 0) arrivals_.emplace(id, std::move(arrival));
}

Reply Client::take_reply(const JsonView& message, std::string_view line) {
    const std::int64_t count = message["fds"] ? message["fds"].integer() : 0;
    Reply reply{message["result"], member_text(line, R"("result":)", count > 0)};
    for (; std::ssize(reply.descriptors) < count; descriptors_.pop_front()) {
        if (descriptors_.empty()) fail(Status::ResourceExhausted, "no room for a descriptor that tpud sent");
        reply.descriptors.push_back(std::move(descriptors_.front()));
    }
    return reply;
}

void Client::hung_up() const {
    if (refusal_) throw_remote(refusal_);
    throw Error(Status::Unavailable, fmt::format("tpud closed the connection at {}", path_), std::string(no_daemon),
                "it has stopped or is restarting: try again, or see 'systemctl status tpud'");
}

}  // namespace tpud::client
