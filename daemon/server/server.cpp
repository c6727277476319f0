#include "daemon/server/server.hpp"

#include <sys/socket.h>

#include "daemon/server/replies.hpp"

namespace tpud {
namespace {

/// Beyond the limit, so that a full daemon can still be managed.
constexpr std::size_t administrators_reserve = 16;

}  // namespace

Server::Server(EventLoop& loop, const Config& config, std::vector<Listener> listeners, const MethodTable& methods,
               MemoryBudget& memory)
    : listeners_(std::move(listeners)),
      admin_group_(find_group(config.admin_group)),
      shared_{loop, methods, config.limits, memory, config.admin_group, [this](const Peer& peer) { forget(peer); }},
      pause_(loop, [this] { set_accepting(true); }) {
    for (const Listener& listener : listeners_) {
        watches_.emplace_back(loop, listener.fd(), FdWatch::For::Readable, [this, &listener] { accept(listener); });
    }
    set_accepting(true);
}

void Server::set_accepting(bool accepting) {
    for (FdWatch& watch : watches_) watch.set_active(accepting);
}

void Server::stop_accepting() {
    pause_.stop();
    set_accepting(false);
}

void Server::accept(const Listener& listener) {
    UniqueFd socket(::accept4(listener.fd(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket) {
        if (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED) return;
        // Out of descriptors or memory. The client stays in the backlog, and would make the loop spin.
        set_accepting(false);
        pause_.start(100ms);
        return;
    }
    const Peer peer = identify_peer(socket.get(), ClientId{++accepted_}, listener.door(), admin_group_);
    const std::size_t limit = shared_.limits.connections;
    const bool full = connections_.size() >= limit + (peer.administrator ? administrators_reserve : 0);
    const auto connection = std::make_shared<Connection>(shared_, std::move(socket), peer);
    connections_.emplace(peer.id, connection);
    if (!full) return;

    const Error refusal(Status::ResourceExhausted,
                        fmt::format("the daemon has its limit of {} connections (max-connections)", limit));
    connection->send(error_reply("null", rpc::Code::Failed, refusal));
    connection->close(refusal);
}

void Server::forget(const Peer& peer) {
    for (const auto& action : on_departure_) action(peer);
    connections_.erase(peer.id);
}

void Server::close_all(const Error& why) {
    while (!connections_.empty()) connections_.begin()->second->close(why);
}

}  // namespace tpud
