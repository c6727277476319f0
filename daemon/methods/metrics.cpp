#include "daemon/methods/methods.hpp"
#include "daemon/scheduler/scheduler.hpp"
#include "daemon/usage/run_statistics.hpp"

namespace tpud {
namespace {

void describe(JsonWriter& json, const RunStatistics::OnDevice& runs) {
    const auto phase = [&](std::string_view name, const Histogram& histogram) {
        json.key(name).object(
            [&] { json.field("counts", histogram.counts).field("sum_seconds", to_seconds(histogram.sum)); });
    };
    json.field("ok", runs.ok).field("failed", runs.failed).key("phases").object([&] {
        phase("queue", runs.queue);
        phase("upload", runs.upload);
        phase("device", runs.execution);
    });
}

void describe(JsonWriter& json, const Inventory& inventory, const FairQueue& queue, const RunStatistics& statistics) {
    std::size_t waiting = 0;
    for (const Lane* lane : queue.busy_lanes()) waiting += lane->waiting.size();
    json.field("waiting", waiting).key("dropped").object([&] {
        for (const auto& [reason, count] : statistics.dropped()) json.field(reason, count);
    });
    json.key("bounds_seconds").array([&] {
        for (const Duration bound : Histogram::bounds) json.value(to_seconds(bound));
    });
    json.key("devices").objects(inventory.all(), [&](const DevicePtr& known) {
        json.field("name", known->names.name);
        describe(json, statistics.on(*known));
    });
}

}  // namespace

void add_metrics_method(MethodTable& table, const Inventory& inventory, const Scheduler& scheduler,
                        const RunStatistics& statistics) {
    table.add({
        .name = "metrics.read",
        .summary = "The queue's depth, and counts and timings of all runs so far. It causes no traffic to any device.",
        .result =
            "`waiting`, `dropped` (by reason), `bounds_seconds`, `devices`: [`name`, `ok`, `failed`, `phases`: "
            "{`queue`, `upload`, `device`: {`counts` (one for each bound, and one for the rest), `sum_seconds`}}]",
        .handler =
            [&](const CallPtr& call) {
                call->reply([&](JsonWriter& json) { describe(json, inventory, scheduler.queue(), statistics); });
            },
    });
}

}  // namespace tpud
