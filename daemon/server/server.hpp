#pragma once

#include <list>
#include <map>

#include "daemon/server/connection.hpp"
#include "daemon/server/listener.hpp"

namespace tpud {

/// Accepts clients, and owns their connections. Bound to the loop's thread.
class Server {
public:
    using Connections = std::map<ClientId, std::shared_ptr<Connection>>;

    Server(EventLoop& loop, const Config& config, std::vector<Listener> listeners, const MethodTable& methods,
           MemoryBudget& memory);

    const Connections& connections() const { return connections_; }
    /// For whatever is kept for as long as a client is connected.
    void on_departure(std::function<void(const Peer&)> action) { on_departure_.push_back(std::move(action)); }

    void stop_accepting();
    void close_all(const Error& why);

private:
    void set_accepting(bool accepting);
    void accept_some(const Listener& listener);
    bool accept(const Listener& listener);
    void restock();
    bool has_room_for(const Peer& peer) const;
    void forget(const Peer& peer);

    std::vector<Listener> listeners_;
    std::optional<gid_t> admin_group_;
    Connection::Shared shared_;
    Connections connections_;
    std::vector<std::function<void(const Peer&)>> on_departure_;
    std::uint64_t accepted_ = 0;
    /// Given up when there are no other descriptors, to let an administrator in, or to tell a client why not.
    std::vector<UniqueFd> spares_;
    std::list<FdWatch> watches_;
    Timer pause_;
};

}  // namespace tpud
