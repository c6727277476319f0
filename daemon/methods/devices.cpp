#include "daemon/methods/methods.hpp"
#include "hal/fault.hpp"
#include "lib/base/base64.hpp"

namespace tpud {
namespace {

using Type = Param::Type;
using Need = Param::Need;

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
    json.field("name", known.names.name).field("device_name", known.names.device_name);
    json.field("device_id", static_cast<std::int32_t>(known.names.id));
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

void inject(const Inventory& inventory, const CallPtr& call) {
    const Params& params = call->params();
    const DevicePtr known = inventory.find(params.devices("device").front());
    known->driver.inject(known->record.port, {.fault = std::string(*params.text("fault")),
                                              .count = static_cast<int>(params.integer("count").value_or(1)),
                                              .celsius = params.number("celsius")});
    known->device->check([call, name = known->names.name](const hal::Device::Outcome& outcome) {
        call->reply(
            [&](JsonWriter& json) { json.field("success", true).field("name", name).field("state", outcome.state); });
    });
}

void import_firmware(const Inventory& inventory, const Inventory::Drivers& drivers, Worker& worker,
                     const CallPtr& call) {
    const auto import = [&drivers, params = call->params()] {
        const Bytes file = from_base64(*params.text("base64"));
        for (const auto& driver : drivers) driver->import_firmware(file);
    };
    // Not offload(): the devices are to start even if the client has left.
    worker.submit(import, [&inventory, call](const Failure& failure) {
        if (failure) return call->fail(*failure);
        std::vector<std::string> restarted;
        for (const DevicePtr& known : inventory.all()) {
            known->device->refresh();
            const Failure& fault = known->status().fault;
            if (inventory.parking() || !known->record.adopted.value_or(known->status().adopted) || !fault ||
                hal::cause_of(*fault) != hal::Cause::FirmwareMissing) {
                continue;
            }
            known->device->initialize([](const hal::Device::Outcome&) {});
            restarted.push_back(known->names.name);
        }
        call->reply([&](JsonWriter& json) { json.field("success", true).field("restarted", restarted); });
    });
}

}  // namespace

void add_device_methods(MethodTable& table, Inventory& inventory, const Inventory::Drivers& drivers,
                        Worker& firmware_worker) {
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
        .params = {{"devices", Type::DeviceList, Need::Required, "The devices"}},
        .result = "`success`",
        .timeout = 60s,
        .handler =
            [&](const CallPtr& call) {
                inventory.forget(inventory.select(call->params().devices("devices")));
                inventory.save([call](const Failure& failure) {
                    if (failure) call->fail(*failure);
                    call->reply(write_success);
                });
            },
    });
    table.add({
        .name = "firmware.import",
        .summary = "Checks and keeps the firmware, and starts the devices that had failed for lack of it.",
        .privilege = Method::Privilege::Administrator,
        .params = {{"base64", Type::String, Need::Required, "The image, or a library that holds it"}},
        .result = "`success`, `restarted`",
        .timeout = 60s,
        .handler = [&](const CallPtr& call) { import_firmware(inventory, drivers, firmware_worker, call); },
    });
    table.add({
        .name = "sim.inject",
        .summary =
            "Makes a simulated device misbehave, and answers once the daemon has reacted to what can be seen of it.",
        .privilege = Method::Privilege::Administrator,
        .params = {{"device", Type::Device, Need::Required, "The device"},
                   {"fault", Type::String, Need::Required, "One of the simulator's faults"},
                   {"count",
                    Type::Integer,
                    Need::Optional,
                    "How many starts, stops or runs it spoils; 1 if left out",
                    {},
                    0,
                    1e9},
                   {"celsius",
                    Type::Number,
                    Need::Optional,
                    "The temperature, for `overheat`; 101 if left out",
                    {},
                    -40,
                    150}},
        .result = "`success`, `name`, `state`",
        .timeout = 60s,
        .handler = [&](const CallPtr& call) { inject(inventory, call); },
    });
}

}  // namespace tpud
