#include "daemon/server/call.hpp"

#include <utility>

#include "daemon/server/connection.hpp"
#include "daemon/server/replies.hpp"

namespace tpud {

Call::Call(std::shared_ptr<Connection> connection, std::shared_ptr<Replies> replies, Request request)
    : connection_(std::move(connection)), replies_(std::move(replies)), request_(std::move(request)) {}

const Peer& Call::peer() const { return connection_->peer(); }

void Call::start() {
    guarded([this] { request_.method.handler(shared_from_this()); });
    if (open()) {
        const std::optional<double> seconds = params().number(timeout_param);
        const Duration allowed =
            seconds ? std::chrono::ceil<Duration>(std::chrono::duration<double>(*seconds)) : request_.method.timeout;
        if (allowed > 0s && !timeout_) {
            timeout_.emplace(connection_->shared().loop, [this, allowed] { time_out(allowed); }).start(allowed);
        }
        connection_->hold(shared_from_this());
    }
    request_.params = {};
    request_.descriptors.clear();
}

bool Call::reply(const WriteMembers& write, std::vector<SharedFd> descriptors) {
    if (!open()) return false;
    bool delivered = false;
    guarded([&] {
        if (request_.id.empty()) descriptors.clear();
        std::string text = result_reply(request_.id, write, descriptors.size());
        replies_->check_room(text.size(), descriptors.size());
        finish(Outcome::Result, std::move(text), std::move(descriptors));
        delivered = !request_.id.empty();
    });
    return delivered;
}

void Call::reply_sized(std::size_t bytes, WriteMembers write) {
    if (!open() || bytes < Connection::large_message) {
        reply(write);
        return;
    }
    guarded([&] {
        replies_->check_room(bytes, 0);
        const Charge charge = connection_->shared().memory.charge(peer().user, bytes, "the reply");
        timeout_.emplace(connection_->shared().loop, [] {});
        on_abandoned_ = nullptr;
        const auto text = std::make_shared<std::string>();
        offload(
            connection_->shared().bulk_worker,
            [text, id = request_.id, write = std::move(write)] { *text = result_reply(id, write); },
            [this, text, charge] {
                replies_->check_room(text->size(), 0);
                finish(Outcome::Result, std::move(*text));
            });
    });
}

void Call::fail(const Error& error) {
    if (open())
        finish(Outcome::Error, error_reply(request_.id, rpc::code_for(error), error.within(request_.method.name)));
}

void Call::digest(Task work, Task then) {
    if (request_.large) {
        offload(connection_->shared().bulk_worker, std::move(work), std::move(then));
        return;
    }
    work();
    then();
}

void Call::offload(Worker& worker, Task work, Task then) {
    worker.submit(std::move(work), [self = shared_from_this(), then = std::move(then)](const Failure& failure) {
        if (failure) self->fail(*failure);
        if (self->open()) self->guarded(then);
    });
}

void Call::abandon(const Error& why) {
    const CallPtr self = shared_from_this();
    const auto action = std::exchange(on_abandoned_, nullptr);
    fail(why);
    if (action) action(why);
}

void Call::guarded(const Task& action) {
    try {
        action();
    } catch (const std::exception&) {
        fail(Error::current());
    }
}

void Call::time_out(Duration allowed) {
    const std::string detail = explain_ ? ": " + explain_() : "";
    abandon({Status::DeadlineExceeded, fmt::format("no answer within {} s{}", to_seconds(allowed), detail)});
}

void Call::finish(Outcome outcome, std::string reply, std::vector<SharedFd> descriptors) {
    const CallPtr self = shared_from_this();
    timeout_.reset();
    // These often hold the call, and would keep it alive for ever.
    const auto hooks = std::pair(std::exchange(on_abandoned_, nullptr), std::exchange(explain_, nullptr));
    std::exchange(replies_, nullptr)->add(std::move(reply), std::move(descriptors));
    connection_->release(self);
    if (on_finished_) std::exchange(on_finished_, nullptr)(outcome == Outcome::Result && !request_.id.empty());
}

}  // namespace tpud
