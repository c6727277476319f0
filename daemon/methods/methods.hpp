#pragma once

#include "daemon/inventory/inventory.hpp"
#include "daemon/server/server.hpp"

/// The rows of the method table, a file for each subject. What they are given must outlive the table's use.
namespace tpud {

class Iterators;
namespace collectives {
class Groups;
}
class DebugFeed;
class Ledger;
class ModelStore;
class RunStatistics;
class Scheduler;
class SharedMemory;
class TensorExchange;

struct ModelParts {
    const Inventory& inventory;
    ModelStore& store;
    TensorExchange& tensors;
    Scheduler& scheduler;
};

/// The result of a method that has nothing else to say.
inline void write_success(JsonWriter& json) { json.field("success", true); }

/// For a call that did its work, but could not save that.
inline void warn_if_unsaved(JsonWriter& json, const Failure& unsaved) {
    if (unsaved) json.field("warning", "the choice will not outlast a restart: " + unsaved->message());
}

void add_status_methods(MethodTable& table, const Inventory& inventory, const StateFile& state, const Server& server);
void add_lifecycle_methods(MethodTable& table, Inventory& inventory);
void add_device_methods(MethodTable& table, Inventory& inventory);
void add_firmware_method(MethodTable& table, const Inventory& inventory, const Inventory::Drivers& drivers,
                         Worker& worker);
void add_sim_method(MethodTable& table, const Inventory& inventory);
void add_event_methods(MethodTable& table, EventLog& events, Server& server);
void add_client_methods(MethodTable& table, const Ledger& ledger, const Server& server, EventLog& events);
void add_metrics_method(MethodTable& table, const Inventory& inventory, const Scheduler& scheduler,
                        const RunStatistics& statistics);
void add_model_methods(MethodTable& table, const ModelParts& parts);
void add_memory_methods(MethodTable& table, SharedMemory& shared);
void add_iterator_methods(MethodTable& table, Iterators& iterators);
void add_collective_methods(MethodTable& table, collectives::Groups& groups, const Inventory& inventory,
                            TensorExchange& tensors);
void add_debug_methods(MethodTable& table, DebugFeed& feed, const Inventory& inventory);
void add_discovery_method(MethodTable& table);

}  // namespace tpud
