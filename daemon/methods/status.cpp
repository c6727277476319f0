#include <algorithm>

#include "daemon/methods/methods.hpp"
#include "lib/base/version.hpp"

namespace tpud {

void add_status_methods(MethodTable& table, const Inventory& inventory, const StateFile& state, const Server& server) {
    table.add({
        .name = "status",
        .summary = "The daemon's version, and how many devices and clients it has.",
        .result = "`version`, `devices` (those present), `ready`, `clients`, `warnings`",
        .handler =
            [&](const CallPtr& call) {
                call->reply([&](JsonWriter& json) {
                    const auto state_of = [](const DevicePtr& known) { return known->status().state; };
                    json.field("version", version());
                    json.field("devices", std::ranges::count_if(inventory.all(), &KnownDevice::present));
                    json.field("ready", std::ranges::count(inventory.all(), hal::State::Ready, state_of));
                    json.field("clients", server.connections().size()).field("warnings", state.warnings());
                });
            },
    });
}

}  // namespace tpud
