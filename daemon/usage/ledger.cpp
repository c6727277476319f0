#include "daemon/usage/ledger.hpp"

#include "daemon/scheduler/scheduler.hpp"
#include "daemon/server/server.hpp"

namespace tpud {
namespace {

constexpr std::size_t most_departed = 64;

}  // namespace

Ledger::Ledger(Server& server, Scheduler& scheduler) : server_(server), scheduler_(scheduler) {
    scheduler.on_attempt([this](const Attempt& attempt) { activity_of(attempt.run.peer).record(attempt, now()); });
    server.on_departure([this](const Peer& peer) { depart(peer); });
}

/// A run may finish after its client has left.
Activity& Ledger::activity_of(const Peer& peer) {
    return server_.connections().contains(peer.id) ? connected_[peer.id] : departed_activity_of(peer);
}

Activity& Ledger::departed_activity_of(const Peer& peer) {
    const auto namesake = std::ranges::find_if(departed_, [&](const Account& each) {
        return each.peer.user == peer.user && each.peer.door == peer.door && each.peer.process == peer.process;
    });
    if (namesake != departed_.end()) return namesake->activity;
    std::erase_if(departed_, [when = now()](const Account& each) { return each.activity.idle(when); });
    return departed_.size() < most_departed ? departed_.emplace_back(Account{peer}).activity : nameless_;
}

void Ledger::depart(const Peer& peer) {
    if (const auto entry = connected_.extract(peer.id)) departed_activity_of(peer).merge(entry.mapped());
}

std::vector<Ledger::Account> Ledger::accounts(Instant when) const {
    std::vector<Account> all;
    std::map<std::tuple<pid_t, UserId, Door>, std::size_t> places;
    for (const auto& [id, connection] : server_.connections()) {
        const Peer& peer = connection->peer();
        const std::size_t place =
            peer.pid ? places.try_emplace({*peer.pid, peer.user, peer.door}, all.size()).first->second : all.size();
        Account& account = place < all.size() ? all[place] : all.emplace_back(Account{peer});
        account.connections.push_back(id);
        if (const Lane* lane = scheduler_.queue().find(id)) account.waiting += lane->waiting.size();
        if (const auto used = connected_.find(id); used != connected_.end()) account.activity.merge(used->second);
    }
    std::ranges::copy_if(departed_, std::back_inserter(all),
                         [&](const Account& each) { return !each.activity.idle(when); });
    return all;
}

}  // namespace tpud
