#include <algorithm>

#include "daemon/methods/methods.hpp"

namespace tpud {
namespace {

using Subscribers = std::map<ClientId, std::shared_ptr<Connection>>;

void reply_with_recent(const EventLog& events, Call& call) {
    const auto after = static_cast<std::uint64_t>(call.params().integer("after").value_or(0));
    const std::deque<Event>& all = events.recent();
    const auto newer = all.end() - std::ranges::upper_bound(all, after, {}, &Event::sequence);
    const auto count = std::min<std::int64_t>(newer, call.params().integer("limit").value_or(newer));
    call.reply([&](JsonWriter& json) {
        json.key("events").array([&] {
            std::for_each(all.end() - count, all.end(),
                          [&](const Event& event) { json.object([&] { describe(json, event); }); });
        });
    });
}

}  // namespace

void add_event_methods(MethodTable& table, EventLog& events, Server& server) {
    const auto subscribers = std::make_shared<Subscribers>();
    server.on_departure([subscribers](const Peer& peer) { subscribers->erase(peer.id); });
    events.listen([subscribers](const Event& event) {
        for (const auto& [id, connection] : *subscribers) {
            connection->notify("event", [&](JsonWriter& json) { describe(json, event); });
        }
    });

    constexpr double any_count = 0x1p53;
    const std::vector<Param> params{
        {"after",
         Param::Type::Integer,
         Param::Need::Optional,
         "Only events with a higher `sequence`",
         {},
         0,
         any_count},
        {"limit", Param::Type::Integer, Param::Need::Optional, "Only this many of the latest", {}, 0, any_count},
    };
    constexpr std::string_view result =
        "`events`: [`sequence`, `time`, `type`, `severity`, `message`, `reason`, `device`, `state`, "
        "`temperature_celsius`, `clock`, `load`]";
    table.add({
        .name = "events.list",
        .summary = "The last 1,000 events, oldest first.",
        .params = params,
        .result = result,
        .handler = [&](const CallPtr& call) { reply_with_recent(events, *call); },
    });
    table.add({
        .name = "events.subscribe",
        .summary =
            "As `events.list`, and then an `event` notification for each new one. A client that falls behind misses "
            "some, and sees a gap in `sequence`.",
        .params = params,
        .result = result,
        .handler =
            [&, subscribers](const CallPtr& call) {
                subscribers->emplace(call->peer().id, call->connection());
                call->connection()->keep_open();
                reply_with_recent(events, *call);
            },
    });
}

}  // namespace tpud
