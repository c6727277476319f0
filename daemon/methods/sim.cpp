#include "daemon/methods/methods.hpp"

namespace tpud {
namespace {

using Type = Param::Type;
using Need = Param::Need;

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

}  // namespace

void add_sim_method(MethodTable& table, const Inventory& inventory) {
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
