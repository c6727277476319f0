#include <nlohmann/json.hpp>

#include "daemon/memory/shared_memory.hpp"
#include "daemon/methods/methods.hpp"
#include "lib/base/text.hpp"

namespace tpud {
namespace {

using Type = Param::Type;
using Need = Param::Need;

}  // namespace

void add_memory_methods(MethodTable& table, SharedMemory& shared) {
    table.add({
        .name = "memory.attach",
        .summary = "Maps one passed memfd, sealed with `F_SEAL_SHRINK`, so that tensors can refer to it. The daemon "
                   "only reads it.",
        .result = "`memory`",
        .handler =
            [&](const CallPtr& call) {
                if (call->descriptors().size() != 1) fail(Status::InvalidArgument, "pass exactly one descriptor");
                const std::string memory = shared.attach(call->peer(), *call->descriptors().front());
                call->reply([&](JsonWriter& json) { json.field("memory", memory); });
            },
    });
    table.add({
        .name = "memory.detach",
        .summary = "Undoes `memory.attach`, once the work that uses the memory has finished.",
        .params = {{"memory", Type::String, Need::Required, "A handle from `memory.attach`"}},
        .result = "`success`",
        .handler =
            [&](const CallPtr& call) {
                const std::string_view memory = *call->params().text("memory");
                if (!shared.detach(call->peer().user, memory))
                    fail(Status::NotFound, "this user has no memory {}", quote(memory));
                call->reply(write_success);
            },
    });
    table.add({
        .name = "memory.open",
        .summary = "Passes the descriptor of the `memory` that a `shared` result names. Map it once, for reading.",
        .params = {{"memory", Type::String, Need::Required, "From a tensor in a result"}},
        .result = "`success`, and one descriptor",
        .handler =
            [&](const CallPtr& call) {
                call->reply(write_success, {shared.open(call->peer().user, *call->params().text("memory"))});
            },
    });
    table.add({
        .name = "memory.release",
        .summary =
            "Gives back the memory of `shared` results, which the daemon may then overwrite. It suits a notification.",
        .params = {{"leases", Type::Array, Need::Required, "The `lease` of each tensor"}},
        .result = "`released`, the number that were still held",
        .handler =
            [&](const CallPtr& call) {
                const Json& leases = *call->params().find("leases");
                // Twice what a user can hold. A message has room for enough to stall the loop.
                constexpr std::size_t most = 16384;
                if (leases.size() > most) fail(Status::ResourceExhausted, "'leases' holds at most {} handles", most);
                if (!std::all_of(leases.begin(), leases.end(), [](const Json& lease) { return lease.is_string(); })) {
                    fail(Status::InvalidArgument, "'leases' must be a list of strings");
                }
                std::size_t released = 0;
                for (const Json& lease : leases)
                    released += shared.release(call->peer().user, lease.get_ref<const std::string&>()) ? 1 : 0;
                call->reply([&](JsonWriter& json) { json.field("released", released); });
            },
    });
}

}  // namespace tpud
