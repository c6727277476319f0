#include "daemon/handles.hpp"

#include <algorithm>
#include <random>

#include "daemon/server/server.hpp"
#include "lib/base/text.hpp"

namespace tpud {

std::string new_handle(std::string_view kind) {
    static const std::uint64_t this_run = [] {
        std::random_device random;
        return std::uniform_int_distribution<std::uint64_t>(0, (1ULL << 48) - 1)(random);
    }();
    static std::uint64_t count = 0;
    return fmt::format("{}-{:012x}-{}", kind, this_run, ++count);
}

HandleTable::HandleTable(const HandleContext& context, std::string kind, std::size_t most_per_user,
                         std::string limit_key)
    : kind_(std::move(kind)),
      most_per_user_(most_per_user),
      limit_key_(std::move(limit_key)),
      lifetime_(from_seconds(context.limits.handle_expiry_seconds)),
      expiry_(context.loop, [this] { expire(); }) {
    context.server.on_departure([this](const Peer& peer) { depart(peer); });
    context.memory.add_reclaimer([this](std::optional<UserId> user) { return drop_oldest_idle(user); });
}

std::string HandleTable::add(const Peer& peer, std::shared_ptr<void> object) {
    Entries& entries = users_[peer.user];
    if (entries.size() >= most_per_user_ && !drop_oldest_idle(peer.user)) {
        fail(Status::ResourceExhausted, "this user is using the limit of {}{}: release some",
             counted(most_per_user_, kind_ + " handle"), limit_key_.empty() ? "" : " (" + limit_key_ + ")");
    }
    return entries.emplace(new_handle(kind_), Entry{std::move(object), {peer.id}, now()}).first->first;
}

const std::shared_ptr<void>& HandleTable::use(const Peer& peer, std::string_view handle) {
    Entries& entries = users_[peer.user];
    const auto found = entries.find(handle);
    if (found == entries.end()) {
        throw Error(Status::NotFound, fmt::format("this user has no {} {}", kind_, quote(handle)), "no_such_handle",
                    "it was released, or expired, or the daemon has restarted: make it again");
    }
    Entry& entry = found->second;
    if (std::ranges::count(entry.clients, peer.id) == 0) entry.clients.push_back(peer.id);
    return entry.object;
}

bool HandleTable::erase(UserId user, std::string_view handle) {
    Entries& entries = users_[user];
    const auto found = entries.find(handle);
    // The object dies only once it is out of the table.
    return found != entries.end() && !entries.extract(found).empty();
}

void HandleTable::visit(std::optional<UserId> user,
                        const std::function<void(const std::string&, void*)>& action) const {
    for (const auto& [owner, entries] : users_) {
        if (user && owner != *user) continue;
        for (const auto& [handle, entry] : entries) action(handle, entry.object.get());
    }
}

void HandleTable::depart(const Peer& peer) {
    const auto user = users_.find(peer.user);
    if (user == users_.end()) return;
    for (auto& [handle, entry] : user->second) {
        if (std::erase(entry.clients, peer.id) == 0 || !entry.clients.empty()) continue;
        entry.last_used = now();
        if (!expiry_.active()) expiry_.start(lifetime_);
    }
}

bool HandleTable::drop_oldest_idle(std::optional<UserId> user) {
    UserId whose{};
    const Entries::value_type* oldest = nullptr;
    for (const auto& [owner, entries] : users_) {
        if (user && owner != *user) continue;
        for (const auto& each : entries) {
            if (!each.second.idle() || (oldest != nullptr && oldest->second.last_used <= each.second.last_used))
                continue;
            oldest = &each;
            whose = owner;
        }
    }
    return oldest != nullptr && erase(whose, oldest->first);
}

void HandleTable::expire() {
    std::vector<std::pair<UserId, std::string>> expired;
    Instant next = Instant::max();
    for (auto& [owner, entries] : users_) {
        for (auto& [handle, entry] : entries) {
            if (!entry.clients.empty()) continue;
            if (!entry.idle()) entry.last_used = now();
            if (entry.last_used + lifetime_ <= now()) {
                expired.emplace_back(owner, handle);
            } else {
                next = std::min(next, entry.last_used + lifetime_);
            }
        }
    }
    for (const auto& [owner, handle] : expired) erase(owner, handle);
    // In rounds, so that many handles do not mean as many walks of the table.
    if (next != Instant::max()) expiry_.start(std::max(next - now(), lifetime_ / 20));
}

}  // namespace tpud
