#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "daemon/limits.hpp"
#include "lib/base/user.hpp"

namespace tpud {

/// Memory held on a user's behalf, given back when the last copy of this goes, on whatever thread.
using Charge = std::shared_ptr<const void>;

/// Keeps the memory held for clients within the limits. Bound to the loop's thread.
class MemoryBudget {
public:
    /// Drops one thing that nobody is using, of this user's or, with none, of anybody's. False if there is none.
    using Reclaimer = std::function<bool(std::optional<UserId>)>;

    explicit MemoryBudget(const Limits& limits);

    /// Makes room if it can, or throws `ResourceExhausted`, naming `what` and the limit.
    Charge charge(UserId user, std::size_t bytes, std::string_view what);

    void add_reclaimer(Reclaimer reclaimer) { reclaimers_.push_back(std::move(reclaimer)); }

private:
    struct Ledger;
    bool reclaim(std::optional<UserId> user) const;

    std::size_t user_limit_;
    std::size_t total_limit_;
    std::shared_ptr<Ledger> ledger_;
    std::vector<Reclaimer> reclaimers_;
};

}  // namespace tpud
