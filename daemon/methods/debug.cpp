#include "daemon/debug/debug_feed.hpp"
#include "daemon/methods/methods.hpp"

namespace tpud {

void add_debug_methods(MethodTable& table, DebugFeed& feed, const Inventory& inventory) {
    table.add({
        .name = "debug.subscribe",
        .summary =
            "Sends `debug` notifications with the runs and the events of some devices. Only an administrator is told "
            "of other users' runs. A client that falls behind misses some, which `dropped` counts.",
        .params = {{"devices", Param::Type::DeviceList, Param::Need::Optional,
                    "The devices to watch; if left out, all, even those that come later"}},
        .result = "`time_us`, `all_users`, `devices`: [`name`, `device_name`, `device_id`, `state`]",
        .handler =
            [&](const CallPtr& call) {
                const std::vector<std::string> names = call->params().devices("devices");
                const Devices devices = inventory.select(names);
                feed.subscribe(call->connection(), names.empty() ? Devices() : devices);
                call->reply([&](JsonWriter& json) {
                    json.field("time_us", feed.microseconds(now())).field("all_users", call->peer().administrator);
                    json.key("devices").objects(devices, [&](const DevicePtr& device) {
                        write_names(json, device->names);
                        json.field("state", device->status().state);
                    });
                });
            },
    });
    table.add({
        .name = "debug.unsubscribe",
        .summary = "Ends this connection's `debug.subscribe`. The reply follows the last notification.",
        .result = "`time_us`, `dropped`",
        .handler =
            [&](const CallPtr& call) {
                feed.unsubscribe(call->peer().id, [call, time = feed.microseconds(now())](std::uint64_t dropped) {
                    call->reply([&](JsonWriter& json) { json.field("time_us", time).field("dropped", dropped); });
                });
            },
    });
}

}  // namespace tpud
