#include "daemon/memory_budget.hpp"

#include <algorithm>
#include <atomic>
#include <map>

#include "lib/base/error.hpp"

namespace tpud {

struct MemoryBudget::Ledger {
    std::atomic<std::size_t> total;
    /// Entries are added on the loop's thread and never removed, so other threads may keep references to them.
    std::map<UserId, std::atomic<std::size_t>> users;
};

MemoryBudget::MemoryBudget(const Limits& limits)
    : user_limit_(limits.user_memory_bytes), total_limit_(limits.memory_bytes), ledger_(std::make_shared<Ledger>()) {}

Charge MemoryBudget::charge(UserId user, std::size_t bytes, std::string_view what) {
    const auto make_room = [&](const std::atomic<std::size_t>& used, std::size_t limit, std::optional<UserId> whose) {
        while (bytes > limit || used > limit - bytes) {
            if (bytes <= limit && reclaim(whose)) continue;
            fail(Status::ResourceExhausted, "no room for {} ({} bytes): {} of the {} bytes for {} are in use ({})",
                 what, bytes, used.load(), limit, whose ? "this user" : "all users",
                 whose ? "max-user-memory-bytes" : "max-memory-bytes");
        }
    };
    std::atomic<std::size_t>& account = ledger_->users[user];
    make_room(account, user_limit_, user);
    make_room(ledger_->total, total_limit_, std::nullopt);

    account += bytes;
    ledger_->total += bytes;
    return {ledger_.get(), [ledger = ledger_, &account, bytes](const void*) {
                account -= bytes;
                ledger->total -= bytes;
            }};
}

bool MemoryBudget::reclaim(std::optional<UserId> user) const {
    return std::ranges::any_of(reclaimers_, [&](const Reclaimer& reclaimer) { return reclaimer(user); });
}

}  // namespace tpud
