#pragma once

#include "daemon/server/params.hpp"
#include "daemon/server/passed_descriptors.hpp"
#include "daemon/server/peer.hpp"
#include "lib/rpc/error_object.hpp"
#include "lib/runtime/worker.hpp"

namespace tpud {

class Connection;
class Replies;

/// A descriptor that the daemon keeps, and also sends to a client.
using SharedFd = std::shared_ptr<const UniqueFd>;

/// One request, from its handler's point of view. Bound to the loop's thread.
///
/// It ends once: with reply() or fail(), or abandoned because its time ran out or its client left. Whatever comes
/// after that is ignored, so work that cannot be cancelled may simply finish and reply.
class Call : public std::enable_shared_from_this<Call> {
public:
    using WriteMembers = std::function<void(JsonWriter&)>;

    struct Request {
        const Method& method;
        /// As JSON. Empty for a notification.
        std::string id;
        Params params;
        std::vector<PassedFd> descriptors;
        bool large;
    };

    Call(std::shared_ptr<Connection> connection, std::shared_ptr<Replies> replies, Request request);

    /// Runs the handler. If that leaves the call open, its timeout starts.
    void start();

    const Peer& peer() const;
    const std::shared_ptr<Connection>& connection() const { return connection_; }
    /// Only until the handler returns, since a request can be large. Copy it to keep it.
    const Params& params() const { return request_.params; }
    /// Those passed with the request. Only until the handler returns; copy one to keep it open.
    const std::vector<PassedFd>& descriptors() const { return request_.descriptors; }

    bool open() const { return replies_ != nullptr; }

    /// Answers with an object, whose members `write` supplies. False if the client will not see it: the call had
    /// ended, is a notification, or failed instead because `write` threw or wrote too much.
    bool reply(const WriteMembers& write = {}, std::vector<SharedFd> descriptors = {});
    /// The same, for a result of about `bytes`. A large one is written off the loop, so `write` must own what it
    /// reads. From here on the call no longer times out.
    void reply_sized(std::size_t bytes, WriteMembers write);
    /// The method's name is put before the error's message.
    void fail(const Error& error);

    /// Runs `work`, off the loop if the request is large, and then `then` on the loop if the call is still open.
    /// If either throws, the call fails. Only from the handler; `work` must not hold the call.
    void digest(Task work, Task then);
    /// The same, always on `worker`.
    void offload(Worker& worker, Task work, Task then);

    /// For dropping queued work. It is told why, and is not called after reply() or fail().
    void on_abandoned(std::function<void(const Error&)> action) { on_abandoned_ = std::move(action); }
    /// Told however the call ends, even after reply_sized(). `delivered` means that a result is on its way.
    void on_finished(std::function<void(bool delivered)> action) { on_finished_ = std::move(action); }
    /// Adds to a timeout's message, to say what the call was waiting for.
    void on_timeout_explain(std::function<std::string()> explain) { explain_ = std::move(explain); }
    void abandon(const Error& why);

private:
    enum class Outcome { Result, Error };

    void guarded(const Task& action);
    void time_out(Duration allowed);
    void finish(Outcome outcome, std::string reply, std::vector<SharedFd> descriptors = {});

    std::shared_ptr<Connection> connection_;
    std::shared_ptr<Replies> replies_;
    Request request_;
    std::optional<Timer> timeout_;
    std::function<void(const Error&)> on_abandoned_;
    std::function<void(bool)> on_finished_;
    std::function<std::string()> explain_;
};

}  // namespace tpud
