#pragma once

#include "daemon/usage/activity.hpp"

namespace tpud {

class Scheduler;
class Server;

/// Who has lately had the devices' time. Bound to the loop's thread.
class Ledger {
public:
    /// A connected process, or all those of one user and name that have left within the window.
    struct Account {
        /// Its oldest connection.
        Peer peer;
        /// None once it has left.
        std::vector<ClientId> connections;
        std::size_t waiting = 0;
        Activity activity;
    };

    Ledger(Server& server, Scheduler& scheduler);

    std::vector<Account> accounts(Instant when) const;
    /// The work of those that left while there was no room to remember their names.
    const Activity& nameless() const { return nameless_; }

private:
    Activity& activity_of(const Peer& peer);
    Activity& departed_activity_of(const Peer& peer);
    void depart(const Peer& peer);

    const Server& server_;
    const Scheduler& scheduler_;
    /// Only of those that have run something.
    std::map<ClientId, Activity> connected_;
    std::vector<Account> departed_;
    Activity nameless_;
};

}  // namespace tpud
