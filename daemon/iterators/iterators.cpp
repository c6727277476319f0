#include "daemon/iterators/iterators.hpp"

#include <algorithm>

namespace tpud {
namespace {

void end_incarnation(const Iterator& iterator, std::string why) {
    if (iterator.incarnation) iterator.incarnation->end({Status::Cancelled, std::move(why)});
}

}  // namespace

Iterator::~Iterator() { end_incarnation(*this, "the iterator was deleted"); }

Incarnation& Iterator::incarnation_called(std::int64_t id) const {
    constexpr const char* hint = "call iterator.init, and use the incarnation_id that it returns";
    if (!incarnation)
        throw Error(Status::FailedPrecondition, "the iterator has no dataset yet", "no_incarnation", hint);
    if (id != incarnation_id) {
        throw Error(Status::InvalidArgument, fmt::format("the incarnation_id is {}, not {}", incarnation_id, id),
                    "stale_incarnation");
    }
    if (const Failure& why = incarnation->ended()) {
        throw Error(Status::FailedPrecondition, fmt::format("incarnation {} has ended: {}", id, why->message()),
                    "no_incarnation", hint);
    }
    return *incarnation;
}

Iterators::Iterators(const HandleContext& context, Inventory& inventory, TensorExchange& tensors)
    : context_(context),
      inventory_(inventory),
      tensors_(tensors),
      handles_(context, "iterator", context.limits.iterators, "max-iterators") {
    inventory.on_shutdown([this](const KnownDevice& device) { on_shutdown(device); });
}

std::string Iterators::create(const Peer& peer, const std::vector<std::string>& device_names, Signature signature) {
    Devices devices;
    for (const std::string& name : device_names) devices.push_back(inventory_.find(name));
    return handles_.add(peer, std::make_shared<Iterator>(std::move(devices), std::move(signature)));
}

void Iterators::init(const CallPtr& call, const std::string& handle, std::uint64_t max_buffer_size) {
    const std::shared_ptr<Iterator> iterator = handles_.use(call->peer(), handle);
    const Json& stages = *call->params().find("dataset");
    dataset::Needs needs = dataset::needs_of(stages);
    if (call->descriptors().size() != (needs.file ? 1 : 0)) {
        fail(Status::InvalidArgument, "the dataset takes {}, and the call has {}",
             needs.file ? "one descriptor, of its file" : "no descriptor", call->descriptors().size());
    }
    const PassedFd file = needs.file ? call->descriptors().front() : nullptr;
    // Another kind must not reach the dataset's thread, which would have to wait for it to close.
    if (file) size_of_regular_file(file);

    const UserId user = call->peer().user;
    const std::size_t threads = count_threads(needs);
    const std::size_t replaced = iterator->incarnation ? iterator->incarnation->threads() : 0;
    std::shared_ptr<ThreadQuota>& quota = quotas_[user];
    if (!quota) quota = std::make_shared<ThreadQuota>(context_.limits.user_threads);
    quota->claim(threads, replaced);
    const Candidate candidate{call, handle, max_buffer_size,
                              std::make_shared<Producer>(context_.loop, tensors_.shared(), user, quota, threads)};

    const auto build = [this, candidate, request = call->params(), &stages, file](std::vector<Tensor> tensors) {
        candidate.producer->build(*candidate.call, request, stages,
                                  {std::move(tensors), file ? std::move(*file) : UniqueFd()},
                                  [this, candidate] { install(candidate); });
    };
    tensors_.read(call, std::move(needs.tensors), "tensors", [=](std::vector<Tensor> tensors) {
        quota->when_free(call, replaced, [build, tensors = std::move(tensors)] { build(tensors); });
    });
}

void Iterators::remove(const Peer& peer, std::string_view handle) {
    handles_.use(peer, handle);
    handles_.erase(peer.user, handle);
}

std::size_t Iterators::count_threads(const dataset::Needs& needs) const {
    std::size_t threads = 1;  // The producer's.
    for (const std::size_t pool : needs.pools) {
        if (pool > context_.limits.pool_threads) {
            fail(Status::ResourceExhausted, "num_threads is {}, over the limit of {} in a pool (max-pool-threads)",
                 pool, context_.limits.pool_threads);
        }
        threads += pool;
    }
    return threads;
}

void Iterators::install(const Candidate& candidate) {
    const Peer& peer = candidate.call->peer();
    const std::shared_ptr<Iterator> iterator = handles_.use(peer, candidate.handle);
    const dataset::Dataset& data = candidate.producer->dataset();
    check_compatible(iterator->signature, data.layout().signature(), "the dataset");

    ShardBuffer buffer(data.layout(), iterator->devices.size(), candidate.max_buffer_size, data.parallelism());
    if (buffer.most_bytes() > static_cast<double>(context_.limits.user_memory_bytes)) {
        fail(
            Status::ResourceExhausted,
            "the buffers could take {:.0f} bytes, over the limit of {} (max-user-memory-bytes): lower max_buffer_size, "
            "or make the elements smaller",
            buffer.most_bytes(), context_.limits.user_memory_bytes);
    }
    Charge working = context_.memory.charge(peer.user, data.working_bytes(buffer.round_elements()), "the dataset");

    end_incarnation(*iterator, "the iterator was initialized again");
    iterator->incarnation = std::make_shared<Incarnation>(context_.loop, tensors_, candidate.producer,
                                                          std::move(buffer), std::move(working));
    ++iterator->incarnation_id;
    candidate.call->reply([&](JsonWriter& json) {
        const dataset::Layout& layout = data.layout();
        json.field("incarnation_id", iterator->incarnation_id)
            .field("elements", layout.endless ? std::nullopt : std::optional(layout.size));
    });
}

void Iterators::on_shutdown(const KnownDevice& device) {
    handles_.for_each(std::nullopt, [&](const std::string&, const Iterator& iterator) {
        if (std::ranges::count(iterator.devices, &device, &DevicePtr::get) > 0) {
            end_incarnation(iterator, device.names.name + " was shut down");
        }
    });
}

}  // namespace tpud
