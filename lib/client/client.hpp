#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>

#include "lib/base/time.hpp"
#include "lib/rpc/error_object.hpp"
#include "lib/rpc/json_view.hpp"
#include "lib/rpc/socket.hpp"

namespace tpud::client {

/// An error's `reason` when the daemon cannot be reached, or has gone away.
inline constexpr std::string_view no_daemon = "no_daemon";

/// An error that the daemon answered with.
class RemoteError : public Error {
public:
    RemoteError(Error error, rpc::Code code) : Error(std::move(error)), code_(code) {}
    rpc::Code code() const { return code_; }

private:
    rpc::Code code_;
};

struct Request {
    std::string_view method;
    /// Writes the members of `params`.
    std::function<void(JsonWriter&)> params;
    /// They stay the caller's.
    std::vector<int> descriptors;
};

/// A call's result, or a notification's parameters.
struct Reply {
    JsonView result;
    /// The same, exactly as the daemon wrote it.
    std::string text;
    std::vector<UniqueFd> descriptors;
};

enum class CallId : std::uint64_t {};

/// A connection to tpud. Its methods block, and throw Error. One thread at a time may use it.
class Client {
public:
    /// Enough for any method that does not wait.
    static constexpr Duration usual_patience = 15s;
    static constexpr Duration endless_patience = 24h * 365 * 10;
    /// For a call with this `timeout_seconds`, where 0 is without limit. The margin lets the daemon be the one to give
    /// up: only it can say what the call waited for, and that nothing was consumed.
    static constexpr Duration patience_for(Duration timeout, Duration margin = usual_patience) {
        return timeout > 0s ? timeout + margin : endless_patience;
    }

    /// With no daemon, or no permission, the error says which, and its hint is the command that fixes it.
    explicit Client(std::string socket_path = rpc::default_socket_path());

    /// `patience` guards against a daemon that has frozen. A method's own `timeout_seconds` should end sooner.
    Reply call(const Request& request, Duration patience = usual_patience);

    /// For several calls in flight. They may be waited for in any order, each until it is answered.
    CallId send(const Request& request);
    Reply wait(CallId id, Duration patience = usual_patience);

    /// Whether wait() would return at once, going by what has been read so far.
    bool answered(CallId id) const { return arrivals_.contains(id); }

    /// A request that gets no reply. It is held back until the next send() or flush(), and shares its system call.
    void notify(const Request& request);
    void flush();

    /// The next notification, such as an event; nothing if the time comes first.
    std::optional<Reply> next_notification(Instant deadline);

    /// From now on no wait goes past `limit`, whatever its own patience.
    void give_up_at(Instant limit) { limit_ = limit; }

    const std::string& socket_path() const { return path_; }

private:
    struct Arrival {
        Reply reply;
        JsonView error;
    };

    void write(const Request& request, std::optional<CallId> id);
    void flush(std::span<const int> descriptors);
    bool await(short events, Instant deadline);
    void receive();
    void take_line(std::string_view line);
    Reply take_reply(const JsonView& message, std::string_view line);
    [[noreturn]] void hung_up() const;

    std::string path_;
    UniqueFd socket_;
    Instant limit_ = Instant::max();
    std::uint64_t calls_ = 0;
    std::string unsent_;

    std::vector<char> chunk_;
    std::string unread_;
    std::deque<UniqueFd> descriptors_;
    std::map<CallId, Arrival> arrivals_;
    /// Those that call() gave up on. Nobody has their ids, so their replies are dropped.
    std::set<CallId> unwanted_;
    std::deque<Reply> notifications_;
    /// An error that belongs to no call: the daemon refused a whole message, or the connection.
    JsonView refusal_;
};

}  // namespace tpud::client
