#pragma once

#include "daemon/scheduler/scheduler.hpp"
#include "daemon/server/server.hpp"

namespace tpud {

/// Tells recorders of runs and of what happens to devices. Bound to the loop's thread.
///
/// The loop only takes note of an event. A worker reads the outputs and writes the JSON. When it or a recorder falls
/// behind, events are dropped and counted, so nothing ever waits for either.
class DebugFeed {
public:
    DebugFeed(EventLoop& loop, Server& server, const Inventory& inventory, EventLog& events, Scheduler& scheduler);

    /// With no devices, all of them, even those that are plugged in later.
    void subscribe(const std::shared_ptr<Connection>& connection, Devices devices);
    /// Calls `then`, with the number of events dropped, once all the others have been sent.
    void unsubscribe(ClientId client, std::function<void(std::uint64_t)> then);

    /// Since 1970, on a clock that does not jump while anyone records.
    std::int64_t microseconds(Instant time) const;

private:
    struct Subscriber {
        std::shared_ptr<Connection> connection;
        Devices devices;
        std::uint64_t dropped = 0;
    };
    using SubscriberPtr = std::shared_ptr<Subscriber>;
    using Audience = std::vector<SubscriberPtr>;

    Audience audience_for(const KnownDevice& device, std::optional<UserId> owner) const;
    void observe(const Attempt& attempt);
    void observe(const Event& event);
    void enqueue(Audience audience, std::size_t held_bytes, Call::WriteMembers describe);
    void hand_over();
    static void deliver(const std::vector<Audience>& audiences, const std::vector<std::string>& texts);

    const Inventory& inventory_;
    std::map<ClientId, SubscriberPtr> subscribers_;
    Duration wall_clock_lead_{};

    /// In step. Only the descriptions, which own what they read, go to the worker.
    std::vector<Audience> audiences_;
    std::vector<Call::WriteMembers> descriptions_;
    std::size_t held_bytes_ = 0;
    Timer batching_;
    Worker worker_;
};

}  // namespace tpud
