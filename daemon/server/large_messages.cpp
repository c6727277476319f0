#include "daemon/server/large_messages.hpp"

#include <malloc.h>

#include <utility>

namespace tpud {
namespace {

/// Faulting the memory in again would double the cost of each of a camera's frames.
constexpr Duration keep_memory_for = 1s;

}  // namespace

LargeMessages::LargeMessages(EventLoop& loop, Worker& worker)
    : worker_(worker), quiet_(loop, [this] { give_back_memory(); }) {}

void LargeMessages::parse(const Peer& peer, Message message) {
    waiting_.push(peer, [this, message = std::move(message)] { start(message); });
    if (!busy_) start_next();
}

void LargeMessages::start_next() {
    busy_ = !waiting_.empty();
    if (busy_) {
        quiet_.stop();
        waiting_.pop()();
    } else {
        quiet_.start(keep_memory_for);
    }
}

void LargeMessages::start(const Message& message) {
    if (!parser_) parser_ = std::make_shared<rpc::MessageParser>();
    const auto tree = std::make_shared<std::shared_ptr<const Json>>();
    const auto done = [this, tree, finished = message.finished] {
        worker_.submit([tree] { tree->reset(); },
                       [this, finished](const Failure&) {
                           finished();
                           start_next();
                       });
    };
    worker_.submit([parser = parser_, tree, text = message.text()] { *tree = parser->parse(text); },
                   [parsed = message.parsed, tree, done](const Failure& failure) { parsed(failure, *tree, done); });
}

void LargeMessages::give_back_memory() {
    worker_.submit(
        [parser = std::exchange(parser_, nullptr)]() mutable {
            parser.reset();
            ::malloc_trim(0);
        },
        [](const Failure&) {});
}

}  // namespace tpud
