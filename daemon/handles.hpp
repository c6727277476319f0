#pragma once

#include <map>

#include "daemon/memory_budget.hpp"
#include "daemon/server/peer.hpp"
#include "lib/runtime/event_loop.hpp"

namespace tpud {

class Server;

/// A name that no earlier call has given, even in an earlier run of the daemon: "model-5f3c9a1e-7".
std::string new_handle(std::string_view kind);

/// What a table of handles needs from the rest of the daemon.
struct HandleContext {
    EventLoop& loop;
    const Limits& limits;
    MemoryBudget& memory;
    Server& server;
};

/// The part of Handles that does not depend on the type.
class HandleTable {
public:
    /// `kind` names the objects in handles and messages. `limit_key` is the setting behind the limit, if it has one.
    HandleTable(const HandleContext& context, std::string kind, std::size_t most_per_user, std::string limit_key = {});

    /// Says whether there was one.
    bool erase(UserId user, std::string_view handle);

protected:
    std::string add(const Peer& peer, std::shared_ptr<void> object);
    const std::shared_ptr<void>& use(const Peer& peer, std::string_view handle);
    void visit(std::optional<UserId> user, const std::function<void(const std::string&, void*)>& action) const;

private:
    struct Entry {
        std::shared_ptr<void> object;
        /// The connected clients that have used it.
        std::vector<ClientId> clients;
        Instant last_used;

        bool idle() const { return clients.empty() && object.use_count() == 1; }
    };
    using Entries = std::map<std::string, Entry, std::less<>>;

    void depart(const Peer& peer);
    bool drop_oldest_idle(std::optional<UserId> user);
    void expire();

    std::string kind_;
    std::size_t most_per_user_;
    std::string limit_key_;
    Duration lifetime_;
    std::map<UserId, Entries> users_;
    Timer expiry_;
};

/// Objects that belong to a user, are invisible to others, and outlive the connection that made them.
/// Bound to the loop's thread.
///
/// An object is idle once every client that used it has gone and nothing else holds its shared_ptr. It expires when
/// it has been idle for `handle-expiry-seconds`, or sooner if its room is needed.
template <typename T>
class Handles : public HandleTable {
public:
    using HandleTable::HandleTable;

    std::string add(const Peer& peer, std::shared_ptr<T> object) { return HandleTable::add(peer, std::move(object)); }

    /// Throws `NotFound`, with the reason "no_such_handle".
    std::shared_ptr<T> use(const Peer& peer, std::string_view handle) {
        return std::static_pointer_cast<T>(HandleTable::use(peer, handle));
    }

    /// Calls `action(handle, object)` for each of a user's, or of everybody's. It must not add or erase.
    void for_each(std::optional<UserId> user, const auto& action) const {
        visit(user, [&](const std::string& handle, void* object) { action(handle, *static_cast<T*>(object)); });
    }
};

}  // namespace tpud
