#include "daemon/server/turns.hpp"

namespace tpud {

void RoundRobin::push(const Peer& peer, Task task) {
    const auto [line, fresh] = lines_.try_emplace({peer.user, peer.pid});
    line->second.push_back(std::move(task));
    if (fresh) order_.push_back(line);
}

Task RoundRobin::pop() {
    const Lines::iterator line = order_.front();
    Task task = std::move(line->second.front());
    line->second.pop_front();
    if (line->second.empty()) {
        order_.pop_front();
        lines_.erase(line);
    } else {
        order_.splice(order_.end(), order_, order_.begin());
    }
    return task;
}

Turns::Turns(EventLoop& loop)
    : loop_(loop), next_round_(loop, [this] { play_round(); }), end_of_round_(loop, [this] { end_round(); }) {}

void Turns::wait(const Peer& peer, Task turn) {
    waiting_.push(peer, std::move(turn));
    if (!next_round_.active()) next_round_.start_in_this_round();
}

void Turns::at_end_of_round(Task ending) {
    endings_.push_back(std::move(ending));
    if (!end_of_round_.active()) end_of_round_.start_in_this_round();
}

void Turns::count(Duration taken) {
    spent_ = spent() + taken;
    counted_in_ = loop_.round();
}

void Turns::play_round() {
    // Set first, so that a turn that throws strands no other.
    next_round_.start(0s);
    while (spent() < round && !waiting_.empty()) waiting_.pop()();
    if (waiting_.empty()) next_round_.stop();
}

void Turns::end_round() {
    while (!endings_.empty()) {
        const Task ending = std::move(endings_.front());
        endings_.pop_front();
        ending();
    }
}

}  // namespace tpud
