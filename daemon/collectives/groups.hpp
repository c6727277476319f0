#pragma once

#include "daemon/collectives/copier.hpp"
#include "daemon/collectives/group.hpp"
#include "daemon/memory/shared_memory.hpp"

namespace tpud::collectives {

/// Every user's groups. Bound to the loop's thread.
///
/// A group with no broadcast under way expires like a handle, or sooner when its user has too many.
class Groups {
public:
    Groups(const HandleContext& context, Inventory& inventory, SharedMemory& shared);

    /// These two throw if the user has too many groups under way. Any other failure goes to the member.
    void join(const MemberPtr& member);
    /// Joins, and supplies the data. `input` is copied once, unless it is in the user's pool, where no client can
    /// change it.
    void send(const MemberPtr& sender, const Tensor& input);

    /// Null if there is none.
    Group* find(UserId user, GroupKey key);
    /// Cancels its broadcasts and forgets all about it. Says whether there was one.
    bool release(UserId user, GroupKey key);
    /// Writes an object for each of a user's.
    void describe(UserId user, JsonWriter& json) const;

private:
    Group& find_or_add(UserId user, GroupKey key);
    void expire();

    EventLoop& loop_;
    SharedMemory& shared_;
    std::size_t most_per_user_;
    Duration lifetime_;
    std::map<UserId, std::map<GroupKey, Group>> users_;
    Timer expiry_;
    Copier copier_;
};

}  // namespace tpud::collectives
