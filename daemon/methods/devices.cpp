#include "daemon/methods/methods.hpp"

namespace tpud {
namespace {

void describe_health(JsonWriter& json, const hal::DeviceStatus& status) {
    const std::vector<hal::Concern> concerns = concerns_of(status);
    json.field("health", health_of(concerns)).key("health_reasons").objects(concerns, [&](const hal::Concern& concern) {
        json.field("severity", concern.severity).field("reason", concern.reason);
        json.field("message", concern.message).field("hint", concern.hint);
    });
}

void describe_counters(JsonWriter& json, const hal::DeviceStatus& status) {
    json.field("inferences", status.inferences).field("uploads", status.uploads);
    json.field("busy_seconds", to_seconds(status.busy)).field("faults", status.faults);
    json.key("resets").object([&] {
        for (const std::string_view name : enum_names<hal::ResetReason>) {
            json.field(name, status.resets.count(*from_name<hal::ResetReason>(name)));
        }
    });
}

void describe(JsonWriter& json, const KnownDevice& known) {
    const hal::DeviceStatus& status = known.status();
    const hal::Sighting* seen = known.present() && status.sighting ? &*status.sighting : nullptr;
    write_names(json, known.names);
    json.field("driver", known.record.driver).field("simulated", known.driver.identity().simulated);
    json.field("state", status.state).field("adopted", status.adopted);
    describe_health(json, status);
    json.field("location", known.record.location).field("port", known.record.port.path);
    json.field("link", seen != nullptr ? std::optional(seen->link) : std::nullopt);
    json.field("bootloader", seen != nullptr ? std::optional(seen->bootloader) : std::nullopt);
    json.field("last_seen", to_rfc3339(known.present() ? wall_now() : known.record.last_seen));
    json.field("clock", status.chosen_clock).field("running_clock", status.running_clock);
    json.field("temperature_celsius", status.celsius).field("load", status.load);
    describe_counters(json, status);
}

}  // namespace

void add_device_methods(MethodTable& table, Inventory& inventory) {
    table.add({
        .name = "devices.list",
        .summary = "Every known device, with its latest readings. It causes no traffic to any of them.",
        .result =
            "`devices`: [`name`, `device_name`, `device_id`, `driver`, `simulated`, `state`, `adopted`, `health`, "
            "`health_reasons`, `location`, `port`, `link`, `bootloader`, `last_seen`, `clock`, `running_clock`, "
            "`temperature_celsius`, `load`, `inferences`, `uploads`, `busy_seconds`, `faults`, `resets`]",
        .handler =
            [&](const CallPtr& call) {
                call->reply([&](JsonWriter& json) {
                    json.key("devices").objects(inventory.all(),
                                                [&](const DevicePtr& known) { describe(json, *known); });
                });
            },
    });
    table.add({
        .name = "devices.forget",
        .summary = "Drops missing devices, with their names and settings.",
        .privilege = Method::Privilege::Administrator,
        .params = {{"devices", Param::Type::DeviceList, Param::Need::Required, "The devices"}},
        .result = "`success`, `warning?`",
        .timeout = 60s,
        .handler =
            [&](const CallPtr& call) {
                inventory.forget(inventory.select(call->params().devices("devices")));
                inventory.save([call](const Failure& unsaved) {
                    call->reply([&](JsonWriter& json) { warn_if_unsaved(json.field("success", true), unsaved); });
                });
            },
    });
}

}  // namespace tpud
