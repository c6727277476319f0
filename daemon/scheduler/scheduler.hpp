#pragma once

#include <set>

#include "daemon/scheduler/placement.hpp"

namespace tpud {

/// Shares the devices between clients, and is the only part that tries a run again. Bound to the loop's thread.
class Scheduler {
public:
    Scheduler(EventLoop& loop, const Limits& limits, Inventory& inventory, Server& server);

    /// Throws if the run is refused, if its user has too many waiting, or if no device could take it.
    void submit(RunPtr run);
    /// Drops the run if it is waiting. One that has started finishes, unheard.
    void withdraw(const RunPtr& run);

    /// Told of every attempt that reached a device, before its client is.
    void on_attempt(std::function<void(const Attempt&)> observer) { observers_.push_back(std::move(observer)); }
    /// Told of every run that ends without a result, other than by being withdrawn.
    void on_refusal(std::function<void(const Run&, const Error&)> observer) {
        refusal_observers_.push_back(std::move(observer));
    }
    /// Told of every run whose client gave up on it, or left.
    void on_withdrawal(std::function<void(const Run&)> observer) {
        withdrawal_observers_.push_back(std::move(observer));
    }

    const FairQueue& queue() const { return queue_; }

private:
    void react(KnownDevice& device);
    void dispatch();
    void start(const DevicePtr& device, const RunPtr& run);
    void finish(const DevicePtr& device, const RunPtr& run, Duration estimate, const hal::JobReport& report);
    void turn_away_hopeless_runs();
    Failure why_hopeless(const Run& run, bool was_waiting) const;

    const Limits& limits_;
    Inventory& inventory_;
    std::set<DeviceId> in_service_;
    FairQueue queue_;
    Conduct conduct_;
    Placement placement_{inventory_, queue_, conduct_};
    std::vector<std::function<void(const Attempt&)>> observers_;
    std::vector<std::function<void(const Run&, const Error&)>> refusal_observers_;
    std::vector<std::function<void(const Run&)>> withdrawal_observers_;
    Timer reconsider_;
};

}  // namespace tpud
