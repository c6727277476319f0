#include "daemon/server/server.hpp"

#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>

#include "daemon/server/replies.hpp"

namespace tpud {
namespace {

/// Beyond the limit, so that a full daemon can still be managed.
constexpr std::size_t administrators_reserve = 16;
/// Room beyond the limit is only for those who have fewer connections than this.
constexpr std::ptrdiff_t few_connections = 8;
constexpr std::size_t spare_descriptors = 5;
constexpr int accepts_per_round = 16;

}  // namespace

Server::Server(EventLoop& loop, const Config& config, std::vector<Listener> listeners, const MethodTable& methods,
               MemoryBudget& memory)
    : listeners_(std::move(listeners)),
      admin_group_(find_group(config.admin_group)),
      shared_{loop, methods, config.limits, memory, config.admin_group, [this](const Peer& peer) { forget(peer); }},
      pause_(loop, [this] { set_accepting(true); }) {
    for (const Listener& listener : listeners_) {
        watches_.emplace_back(loop, listener.fd(), FdWatch::For::Readable,
                              [this, &listener] { accept_some(listener); });
    }
    restock();
    set_accepting(true);
}

void Server::set_accepting(bool accepting) {
    for (FdWatch& watch : watches_) watch.set_active(accepting);
}

void Server::stop_accepting() {
    pause_.stop();
    set_accepting(false);
}

void Server::accept_some(const Listener& listener) {
    bool more = true;
    for (int i = 0; more && i < accepts_per_round; ++i) {
        restock();
        more = accept(listener);
    }
    restock();
}

void Server::restock() {
    while (spares_.size() < spare_descriptors) {
        UniqueFd spare(::eventfd(0, EFD_CLOEXEC));
        if (!spare) return;
        spares_.push_back(std::move(spare));
    }
}

/// Says whether a client was waiting.
bool Server::accept(const Listener& listener) {
    const auto take = [&] { return ::accept4(listener.fd(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK); };
    int fd = take();
    const bool starved = fd < 0 && (errno == EMFILE || errno == ENFILE) && !spares_.empty();
    if (starved) {
        spares_.pop_back();
        fd = take();
    }
    if (fd < 0) {
        if (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED) return false;
        // The client stays in the backlog, and would make the loop spin.
        set_accepting(false);
        pause_.start(100ms);
        return false;
    }
    UniqueFd socket(fd);
    const Peer peer = identify_peer(fd, ClientId{++accepted_}, listener.door(), admin_group_);
    std::string why_not;
    if (!has_room_for(peer)) {
        why_not =
            fmt::format("the daemon has its limit of {} connections (max-connections)", shared_.limits.connections);
    } else if (starved && (!peer.administrator || spares_.empty())) {
        why_not = "the daemon has run out of descriptors (LimitNOFILE, or ulimit -n)";
    }
    const auto connection = std::make_shared<Connection>(shared_, std::move(socket), peer);
    connections_.emplace(peer.id, connection);
    if (!why_not.empty()) {
        const Error refusal(Status::ResourceExhausted, why_not);
        connection->send(error_reply("null", rpc::Code::Failed, refusal));
        connection->close(refusal);
    }
    return true;
}

/// Whoever fills the daemon must not lock others out: another user, or an administrator's other processes.
bool Server::has_room_for(const Peer& peer) const {
    const std::size_t limit = shared_.limits.connections;
    if (connections_.size() < limit) return true;
    if (connections_.size() >= limit + limit / 8 + (peer.administrator ? administrators_reserve : 0)) return false;
    const auto is_own = [&](const Connections::value_type& each) {
        const Peer& other = each.second->peer();
        return other.user == peer.user && other.door == peer.door && (!peer.administrator || other.pid == peer.pid);
    };
    return std::ranges::count_if(connections_, is_own) < few_connections;
}

void Server::forget(const Peer& peer) {
    for (const auto& action : on_departure_) action(peer);
    connections_.erase(peer.id);
}

void Server::close_all(const Error& why) {
    while (!connections_.empty()) connections_.begin()->second->close(why);
}

}  // namespace tpud
