#include "daemon/iterators/iterators.hpp"

#include <utility>

#include "daemon/methods/methods.hpp"

namespace tpud {
namespace {

using Type = Param::Type;
using Need = Param::Need;

constexpr Param iterator_param{"iterator", Type::String, Need::Required, "A handle from `iterator.create`"};

void get_next(Iterators& iterators, const CallPtr& call) {
    const Params& params = call->params();
    const std::shared_ptr<Iterator> iterator = iterators.handles().use(call->peer(), *params.text("iterator"));
    const std::int64_t shard = *params.integer("shard_num");
    if (shard < 0 || std::cmp_greater_equal(shard, iterator->devices.size())) {
        fail(Status::InvalidArgument, "shard_num must be from 0 to {}, not {}", iterator->devices.size() - 1, shard);
    }
    iterator->incarnation_called(*params.integer("incarnation_id"))
        .get(static_cast<std::size_t>(shard),
             {call, read_signature(params, iterator->signature), encoding_of(*call), params.integer("max_elements")});
}

void describe(JsonWriter& json, const Iterator& iterator) {
    const Incarnation* live =
        iterator.incarnation && !iterator.incarnation->ended() ? iterator.incarnation.get() : nullptr;
    json.field("incarnation_id", live != nullptr ? std::optional(iterator.incarnation_id) : std::nullopt)
        .field("threads", live != nullptr ? live->threads() : 0)
        .field("produced", live != nullptr ? live->buffer().planned() : 0);
    json.key("shards").array([&] {
        for (std::size_t shard = 0; shard < iterator.devices.size(); ++shard) {
            json.object([&] {
                json.field("device", iterator.devices[shard]->names.name)
                    .field("consumed", live != nullptr ? live->buffer().consumed()[shard] : 0)
                    .field("waiting", live != nullptr ? live->waiting(shard) : 0);
            });
        }
    });
}

void list(Iterators& iterators, const CallPtr& call) {
    call->reply([&](JsonWriter& json) {
        json.key("iterators").array([&] {
            iterators.handles().for_each(call->peer().user, [&](const std::string& handle, const Iterator& iterator) {
                json.object([&] { describe(json.field("iterator", handle), iterator); });
            });
        });
    });
}

}  // namespace

void add_iterator_methods(MethodTable& table, Iterators& iterators) {
    table.add({
        .name = "iterator.create",
        .summary = "Makes an iterator that shares a dataset out, with one shard for each device.",
        .params = {{"devices", Type::DeviceList, Need::Required, "The device of each shard"},
                   {"output_types", Type::Array, Need::Required, "The dtype of each component of an element"},
                   {"output_shapes", Type::Array, Need::Required, "The shape of each; -1 is an unknown dimension"}},
        .result = "`iterator`",
        .handler =
            [&](const CallPtr& call) {
                const std::string handle =
                    iterators.create(call->peer(), call->params().devices("devices"), read_signature(call->params()));
                call->reply([&](JsonWriter& json) { json.field("iterator", handle); });
            },
    });
    table.add({
        .name = "iterator.init",
        .summary = "Starts a new incarnation, at the beginning of a dataset. A file comes as one passed descriptor.",
        .params = {iterator_param,
                   {"dataset", Type::Array, Need::Required, "Stages, source first"},
                   {.name = "max_buffer_size",
                    .type = Type::Integer,
                    .need = Need::Required,
                    .summary = "How many elements may wait in one shard before the others stall",
                    .least = 0}},
        .result = "`incarnation_id`, `elements` (null if endless)",
        .timeout = 60s,
        .handler =
            [&](const CallPtr& call) {
                iterators.init(call, std::string(*call->params().text("iterator")),
                               static_cast<std::uint64_t>(*call->params().integer("max_buffer_size")));
            },
    });
    table.add({
        .name = "iterator.get_next_from_shard",
        .summary = "Takes a shard's next element, or fails with `OUT_OF_RANGE` at its end.",
        .params = {iterator_param,
                   {"shard_num", Type::Integer, Need::Required, "A position in the iterator's `devices`"},
                   {"incarnation_id", Type::Integer, Need::Required, "From the latest `iterator.init`"},
                   {"output_types", Type::Array, Need::Optional,
                    "Checked against the element; the iterator's if left out"},
                   {"output_shapes", Type::Array, Need::Optional, "The same, for shapes"},
                   {.name = "max_elements",
                    .type = Type::Integer,
                    .need = Need::Optional,
                    .summary = "Take from one to this many, stacked along an extra first dimension",
                    .least = 1},
                   encoding_param},
        .result = "`components`, `count`",
        .timeout = 60s,
        .handler = [&](const CallPtr& call) { get_next(iterators, call); },
    });
    table.add({
        .name = "iterator.list",
        .summary = "This user's iterators.",
        .result = "`iterators`: [`iterator`, `incarnation_id`, `threads`, `produced`, `shards`: [`device`, `consumed`, "
                  "`waiting`]]",
        .handler = [&](const CallPtr& call) { list(iterators, call); },
    });
    table.add({
        .name = "iterator.delete",
        .summary = "Frees an iterator, and cancels the calls that wait on it.",
        .params = {iterator_param},
        .result = "`success`",
        .handler =
            [&](const CallPtr& call) {
                iterators.remove(call->peer(), *call->params().text("iterator"));
                call->reply(write_success);
            },
    });
}

}  // namespace tpud
