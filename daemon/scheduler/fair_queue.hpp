#pragma once

#include <deque>

#include "daemon/scheduler/run.hpp"

namespace tpud {

/// One client's waiting runs, and what it has had of the devices.
struct Lane {
    Peer peer;
    std::deque<RunPtr> waiting;
    std::size_t running = 0;
    bool connected = true;

    /// Device time, on a scale common to all lanes. The lane with the least goes next.
    Duration served{};
    Instant last_started;
    Instant last_finished;
    /// How long it last took to ask again after an answer.
    Duration think_time{};
    std::uint64_t inferences = 0;
};

/// Waiting runs, in a lane for each client, with the accounts that make shares of device time fair.
class FairQueue {
public:
    void push(RunPtr run);
    /// For a run that has to be tried again.
    void put_back(const RunPtr& run);
    /// Says whether it was waiting.
    bool remove(const RunPtr& run);

    /// Moves a run from waiting to running, and charges its lane in advance.
    void start(const RunPtr& run, Duration estimate);
    /// Corrects that charge.
    Lane& finish(const Run& run, Duration estimate, Duration actual);

    /// The lane goes once its runs have.
    void depart(ClientId client);
    void drop_if_finished(ClientId client);

    bool empty() const { return busy_.empty(); }
    std::size_t waiting_for(UserId user) const;
    /// The lanes with runs waiting.
    const std::vector<Lane*>& busy_lanes() const { return busy_; }
    const Lane* find(ClientId client) const;

private:
    Lane& enter(const Run& run);

    std::map<ClientId, Lane> lanes_;
    std::vector<Lane*> busy_;
    std::map<UserId, std::size_t> waiting_;
    /// What each lane with work would have been served by now, if device time could be split exactly. New lanes
    /// start here.
    Duration level_{};
};

}  // namespace tpud
