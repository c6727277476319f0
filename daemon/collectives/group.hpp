#pragma once

#include "daemon/collectives/instance.hpp"
#include "daemon/collectives/key_history.hpp"

namespace tpud::collectives {

/// The first `group_size` seats to use a key, and their broadcasts. Bound to the loop's thread.
///
/// Whatever goes wrong fails one instance, for those who wait in it and those who come to it late.
class Group {
public:
    /// How long a member that hung up between two broadcasts has to come back, before the regulars are told.
    static constexpr Duration grace_period = 1s;

    Group(EventLoop& loop, GroupKey key) : loop_(loop), key_(key) {}

    void join(const MemberPtr& member);
    /// A sender that joined without its data now has it.
    void supplied(const MemberPtr& sender);
    /// Fails the member's instance, if it still waits in one. One that is early for the key's next tensor fails alone.
    void withdraw(const MemberPtr& member, const Error& why);

    void client_left(ClientId client);
    void device_changed(const KnownDevice& device);
    void fail_all(const Error& why);

    /// For a timeout's message.
    std::string explain_wait(InstanceKey key) const;
    /// Writes its members into the open object.
    void describe(JsonWriter& json) const;
    bool busy() const { return !instances_.empty(); }
    Instant last_used() const { return last_used_; }

private:
    /// The connection that last used a seat.
    struct Occupant {
        ClientId client{};
        bool regular = false;
        std::optional<Instant> left_at;
    };

    bool turns_away(const Seat& seat) const { return seats_.size() == size_ && !seats_.contains(seat); }
    void admit(Member& member);
    void advance(InstanceKey key);
    /// `told` are not in the instance, and hear of it from the caller.
    void fail(InstanceKey key, const Error& why, std::set<Seat> told = {});
    void tell(const Member& member, const Error& error);
    void watch_for_absentees(InstanceKey key, Instance& instance);
    void end_grace(InstanceKey key);
    const Seat* longest_absentee(const Instance& instance) const;
    Error about(InstanceKey key, const Error& error) const;

    EventLoop& loop_;
    GroupKey key_;
    std::size_t size_ = 0;
    std::map<Seat, Occupant> seats_;
    /// A broadcast has succeeded. Until then a failure leaves the size and the seats open to correction.
    bool formed_ = false;
    std::map<InstanceKey, Instance> instances_;
    KeyHistory history_;
    Instant last_used_ = now();
};

}  // namespace tpud::collectives
