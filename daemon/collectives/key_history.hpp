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
    /// Others had the key's tensor before it failed, and have gone on to the next. This seat is told whatever they do:
    /// for as long as `client` stays, or else within the failure's lifetime.
    void missed(InstanceKey key, const Error& error, const Seat& seat, ClientId client);

    std::optional<TensorSpec> spec_of(InstanceKey key) const;
    /// The failure that this member has yet to hear of. One that has heard is trying again, which clears the key.
    Failure take_failure(const Member& member);
    /// For when the cause has passed.
    void forget_failures(std::string_view reason);

private:
    struct Setback {
        Error error;
        std::set<Seat> told;
        std::size_t members;
        Instant time;
    };

    struct Gap {
        Error error;
        ClientId client;
        /// Until when another client in that seat is told.
        Instant until;
    };

    struct Use {
        std::optional<TensorSpec> spec;
        std::unique_ptr<Setback> setback;
        std::map<Seat, Gap> gaps;
    };

    Use& use_of(InstanceKey key);

    std::map<InstanceKey, Use> uses_;
    std::deque<InstanceKey> oldest_first_;
};

}  // namespace tpud::collectives
