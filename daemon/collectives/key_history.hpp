#pragma once

#include <deque>
#include <map>
#include <set>

#include "daemon/collectives/member.hpp"

namespace tpud::collectives {

/// How the latest instance keys of a group were used. It lets a member that comes late hear of a failure, where it
/// would otherwise wait for others who have given up.
class KeyHistory {
public:
    static constexpr std::size_t capacity = 256;
    static constexpr Duration failure_lifetime = 30s;

    void succeeded(InstanceKey key, const TensorSpec& spec);
    /// `told` need not hear of it again. It is kept until `members` seats have heard.
    void failed(InstanceKey key, const Error& error, std::set<Seat> told, std::size_t members);

    std::optional<TensorSpec> spec_of(InstanceKey key) const;
    /// The failure that this seat has yet to hear of. A seat that has heard is trying again, which clears the key.
    Failure take_failure(InstanceKey key, const Seat& seat);
    /// For when the cause has passed.
    void forget_failures(std::string_view reason);

private:
    struct Setback {
        Error error;
        std::set<Seat> told;
        std::size_t members;
        Instant time;
    };

    struct Use {
        std::optional<TensorSpec> spec;
        std::unique_ptr<Setback> setback;
    };

    Use& use_of(InstanceKey key);

    std::map<InstanceKey, Use> uses_;
    std::deque<InstanceKey> oldest_first_;
};

}  // namespace tpud::collectives
