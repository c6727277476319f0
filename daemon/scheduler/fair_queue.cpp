#include "daemon/scheduler/fair_queue.hpp"

namespace tpud {
namespace {

/// A client keeps this much of its claim through a pause, so that a quiet hour does not buy an hour alone.
constexpr Duration most_credit = 100ms;
/// Nor does time on a device that nobody else wanted count against it for long.
constexpr Duration most_debt = 2s;

}  // namespace

Lane& FairQueue::enter(const Run& run) {
    Lane& lane = lanes_.try_emplace(run.peer.id, Lane{.peer = run.peer, .served = level_}).first->second;
    if (lane.waiting.empty()) busy_.push_back(&lane);
    ++waiting_[run.peer.user];
    return lane;
}

void FairQueue::push(RunPtr run) {
    Lane& lane = enter(*run);
    if (lane.waiting.empty() && lane.running == 0 && lane.inferences > 0) lane.think_time = now() - lane.last_finished;
    lane.served = std::max(lane.served, level_ - most_credit);
    lane.waiting.push_back(std::move(run));
}

void FairQueue::put_back(const RunPtr& run) {
    Lane& lane = enter(*run);
    lane.waiting.insert(std::ranges::upper_bound(lane.waiting, run->submitted, {}, &Run::submitted), run);
}

bool FairQueue::remove(const RunPtr& run) {
    const auto lane = lanes_.find(run->peer.id);
    if (lane == lanes_.end()) return false;
    std::deque<RunPtr>& waiting = lane->second.waiting;
    const auto found = std::ranges::find(waiting, run);
    if (found == waiting.end()) return false;

    --waiting_[run->peer.user];
    waiting.erase(found);
    if (waiting.empty()) std::erase(busy_, &lane->second);
    return true;
}

void FairQueue::start(const RunPtr& run, Duration estimate) {
    Lane& lane = lanes_.at(run->peer.id);
    remove(run);
    ++lane.running;
    lane.served += estimate;
    lane.last_started = now();
}

Lane& FairQueue::finish(const Run& run, Duration estimate, Duration actual) {
    Lane& lane = lanes_.at(run.peer.id);
    level_ += actual / std::ranges::count_if(lanes_, [](const auto& each) {
                  return each.second.running > 0 || !each.second.waiting.empty();
              });
    --lane.running;
    lane.served = std::min(lane.served - estimate + actual, level_ + std::max(most_debt, actual));
    lane.last_finished = now();
    return lane;
}

void FairQueue::depart(ClientId client) {
    if (const auto lane = lanes_.find(client); lane != lanes_.end()) lane->second.connected = false;
    drop_if_finished(client);
}

void FairQueue::drop_if_finished(ClientId client) {
    const Lane* lane = find(client);
    if (lane != nullptr && !lane->connected && lane->running == 0 && lane->waiting.empty()) lanes_.erase(client);
}

std::size_t FairQueue::waiting_for(UserId user) const {
    const auto found = waiting_.find(user);
    return found != waiting_.end() ? found->second : 0;
}

const Lane* FairQueue::find(ClientId client) const {
    const auto found = lanes_.find(client);
    return found != lanes_.end() ? &found->second : nullptr;
}

}  // namespace tpud
