#include "daemon/methods/methods.hpp"
#include "daemon/server/replies.hpp"
#include "daemon/usage/ledger.hpp"
#include "lib/base/text.hpp"
#include "lib/runtime/log.hpp"

namespace tpud {
namespace {

using Account = Ledger::Account;

/// A container's root has the host's root's user id, so a guest's own user counts only at the guest door.
bool may_know_of(const Peer& viewer, const Peer& other) {
    return viewer.door == Door::Main || (other.door == Door::Guest && other.user == viewer.user);
}

/// The accounts at one moment, as one client may see them.
class Listing {
public:
    Listing(const Ledger& ledger, const Peer& viewer) : viewer_(viewer), others_(ledger.nameless().recent(when_)) {
        for (Account& account : ledger.accounts(when_)) {
            const Work work = account.activity.recent(when_);
            // Nobody wants to see the program that is asking, unless it does something else as well.
            if (account.connections == std::vector{viewer.id} && work.time == 0s && account.waiting == 0) continue;
            if (may_know_of(viewer, account.peer)) {
                all_ += work;
                accounts_.push_back(std::move(account));
            } else {
                others_ += work;
            }
        }
        all_ += others_;
        std::ranges::sort(accounts_, {}, [&](const Account& account) {
            return std::pair(-account.activity.recent(when_).time, account.peer.id);
        });
    }

    void write(JsonWriter& json) const {
        json.field("window_seconds", to_seconds(Activity::span(when_)));
        json.key("clients").objects(accounts_, [&](const Account& account) { describe(json, account); });
        json.key("others").object([&] { describe(json, others_, Activity::span(when_)); });
    }

private:
    void describe(JsonWriter& json, const Account& account) const {
        const Peer& peer = account.peer;
        const bool connected = !account.connections.empty();
        const auto while_connected = [&](auto value) { return connected ? std::optional(value) : std::nullopt; };
        json.field("client", while_connected(static_cast<std::uint64_t>(peer.id)));
        json.field("pid", connected ? peer.pid : std::nullopt).field("process", peer.process);
        json.field("uid", static_cast<uid_t>(peer.user)).field("guest", peer.door == Door::Guest);
        json.field("connections", account.connections.size());
        json.field("connected_at", while_connected(to_rfc3339(peer.connected_at)));
        json.field("devices", account.activity.recent_devices(when_)).field("waiting", account.waiting);
        describe_models(json.key("models"), account);

        // A newcomer's rate is over the time that it has been here.
        const Duration span = Activity::span(when_);
        const Duration stay = std::clamp<Duration>(wall_now() - peer.connected_at, 1s, span);
        describe(json, account.activity.recent(when_), connected ? stay : span);
    }

    void describe_models(JsonWriter& json, const Account& account) const {
        const bool own = account.peer.user == viewer_.user;
        if (!own && !viewer_.administrator) {
            json.value(nullptr);
            return;
        }
        json.objects(account.activity.recent_models(when_), [&](const auto& model) {
            json.field("model", own ? std::optional(model.first) : std::nullopt).field("name", model.second.name);
        });
    }

    void describe(JsonWriter& json, const Work& work, Duration span) const {
        json.field("inferences", work.inferences).field("device_seconds", to_seconds(work.time));
        json.field("rate", static_cast<double>(work.inferences) / to_seconds(span));
        json.field("share", all_.time > 0s ? to_seconds(work.time) / to_seconds(all_.time) : 0.0);
    }

    const Peer& viewer_;
    Instant when_ = now();
    std::vector<Account> accounts_;
    Work others_;
    Work all_;
};

/// Never the caller's own connection, which is owed an answer.
std::vector<std::shared_ptr<Connection>> connections_to_evict(const Ledger& ledger, const Server& server,
                                                              const Call& call) {
    const std::optional<std::int64_t> pid = call.params().integer("pid");
    const std::optional<std::int64_t> client = call.params().integer("client");
    if (pid.has_value() == client.has_value()) fail(Status::InvalidArgument, "give either 'pid' or 'client'");

    std::vector<std::shared_ptr<Connection>> chosen;
    for (const Account& account : ledger.accounts(now())) {
        const bool named =
            pid ? account.peer.pid == pid : std::ranges::count(account.connections, static_cast<ClientId>(*client)) > 0;
        for (const ClientId id : account.connections) {
            if (named && id != call.peer().id) chosen.push_back(server.connections().at(id));
        }
    }
    if (chosen.empty()) {
        throw Error(Status::NotFound,
                    fmt::format("{} {} is not connected", pid ? "process" : "client", pid ? *pid : *client),
                    "no_such_client", "'tpuctl ps' lists those that are");
    }
    return chosen;
}

void evict(const std::vector<std::shared_ptr<Connection>>& connections, EventLog& events, Call& call) {
    const Error why(Status::Cancelled, "an administrator evicted this client", "evicted");
    for (const auto& connection : connections) {
        // With no call to fail, it would not learn the reason.
        if (connection->waiting_calls() == 0) connection->send(error_reply("null", rpc::Code::Failed, why));
        connection->close(why);
    }
    // Guests read the events too, so only the log has names.
    const Peer& peer = connections.front()->peer();
    events.remember({.type = "evict", .message = "an administrator evicted a client"});
    log::info("user {} evicted {} (pid {}, user {})", static_cast<uid_t>(call.peer().user),
              quote(peer.process.value_or("")), peer.pid ? std::to_string(*peer.pid) : "unknown",
              static_cast<uid_t>(peer.user));
    call.reply([&](JsonWriter& json) {
        json.field("success", true).field("process", peer.process).field("connections", connections.size());
    });
}

}  // namespace

void add_client_methods(MethodTable& table, const Ledger& ledger, const Server& server, EventLog& events) {
    table.add({
        .name = "clients.list",
        .summary =
            "Each process's use of the devices over the last 10 s, busiest first. Another user's `models` are null, "
            "except to an administrator. A guest sees only its own user's guests, and the rest as `others`.",
        .result =
            "`window_seconds`, `clients`: [`client`, `pid`, `process`, `uid`, `guest`, `connections`, `connected_at`, "
            "`devices`, `waiting`, `models`: [`model`, `name`], `inferences`, `device_seconds`, `rate`, `share`], "
            "`others`: {`inferences`, `device_seconds`, `rate`, `share`}",
        .handler =
            [&](const CallPtr& call) {
                call->reply([&](JsonWriter& json) { Listing(ledger, call->peer()).write(json); });
            },
    });
    table.add({
        .name = "clients.evict",
        .summary = "Closes a process's connections and cancels its waiting calls. It may connect again.",
        .privilege = Method::Privilege::Administrator,
        .params =
            {{"pid", Param::Type::Integer, Param::Need::Optional, "The process, as the daemon sees it", {}, 1, 0x1p31},
             {"client", Param::Type::Integer, Param::Need::Optional, "Or its number in `clients.list`", {}, 1, 0x1p53}},
        .result = "`success`, `process`, `connections`",
        .handler = [&](const CallPtr& call) { evict(connections_to_evict(ledger, server, *call), events, *call); },
    });
}

}  // namespace tpud
