#include "lib/client/tensor_channel.hpp"

#include <algorithm>
#include <utility>

#include "lib/tensor/json_decode.hpp"
#include "lib/tensor/json_encode.hpp"

namespace tpud::client {
namespace {

/// Below this, encoding the bytes costs less than keeping track of them.
constexpr std::size_t largest_inline = 1 * KiB;
/// Our parser is slower than the daemon's.
constexpr std::size_t largest_inline_result = 256;
/// A program may collect more small results than a user has leases.
constexpr std::size_t largest_copied = 1 * KiB;
constexpr std::size_t most_idle_mappings = 16;

}  // namespace

/// Shared with the tensors, which may be dropped on any thread.
struct TensorChannel::Leases {
    /// What keeps a received tensor's bytes as they are.
    struct Lease {
        std::string handle;
        std::string memory;
        std::shared_ptr<memory::Mapping> mapping;
        ByteView bytes;
    };

    std::mutex mutex;
    /// By the address that a tensor's `owner` holds.
    std::map<const void*, Lease> held;
    std::vector<std::string> dropped;
};

void Outgoing::write(JsonWriter& json) const {
    if (memory_.empty()) {
        encode_tensor(json, tensor_, InlineEncoding::Base64);
        return;
    }
    json.object([&] {
        encode_spec(json, tensor_.spec);
        json.field("memory", memory_).field("offset", offset_);
        if (!lease_.empty()) json.field("lease", lease_);
    });
}

TensorChannel::TensorChannel(Client& client) : client_(client), leases_(std::make_shared<Leases>()) {}

TensorChannel::~TensorChannel() {
    try {
        take_over_held();
        release_dropped();
        for (const Attached& each : attached_) {
            client_.notify({"memory.detach", [&](JsonWriter& json) { json.field("memory", each.handle); }});
        }
        client_.flush();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): what is not released expires.
    }
}

/// A lease expires some time after its connection closes, and the daemon then reuses the memory.
void TensorChannel::take_over_held() {
    const std::lock_guard lock(leases_->mutex);
    std::map<memory::Mapping*, std::vector<ByteView>> parts;
    for (const auto& [token, lease] : leases_->held) parts[lease.mapping.get()].push_back(lease.bytes);
    for (const auto& [mapping, held] : parts) mapping->keep_privately(held);
    for (auto& [token, lease] : leases_->held) leases_->dropped.push_back(std::move(lease.handle));
}

memory::BlankTensor TensorChannel::allocate(const TensorSpec& spec) {
    std::size_t existing = 0;
    for (const Attached& each : attached_) {
        if (auto blank = each.segment->allocate(spec)) return std::move(*blank);
        existing += each.segment->mapping().bytes().size();
    }
    auto segment = std::make_shared<memory::Segment>(memory::Segment::next_size(spec.byte_size(), existing));
    const Reply reply = client_.call({.method = "memory.attach", .descriptors = {segment->fd()}});
    return *attached_.emplace_back(Attached{reply.result["memory"].text(), std::move(segment)}).segment->allocate(spec);
}

Outgoing TensorChannel::offer(const Tensor& tensor) {
    Outgoing outgoing;
    outgoing.tensor_ = tensor;
    if (tensor.bytes.size() <= largest_inline) return outgoing;

    for (const Attached& each : attached_) {
        if (!each.segment->mapping().contains(tensor.bytes)) continue;
        outgoing.memory_ = each.handle;
        outgoing.offset_ = each.segment->mapping().offset_of(tensor.bytes);
        return outgoing;
    }
    {
        const std::lock_guard lock(leases_->mutex);
        if (const auto held = leases_->held.find(tensor.owner.get()); held != leases_->held.end()) {
            outgoing.memory_ = held->second.memory;
            outgoing.offset_ = held->second.mapping->offset_of(tensor.bytes);
            outgoing.lease_ = held->second.handle;
            return outgoing;
        }
    }
    const memory::BlankTensor copy = allocate(tensor.spec);
    copy_bytes(tensor.bytes, copy.bytes);
    return offer(copy.tensor);
}

std::string_view TensorChannel::encoding_for(std::size_t bytes) {
    return bytes <= largest_inline_result ? "base64" : "shared";
}

Tensor TensorChannel::receive(const JsonView& encoded) {
    if (!encoded["memory"]) return decode_tensor(encoded.json());

    const TensorSpec spec = decode_spec(encoded.json(), {"memory", "offset", "lease"});
    const std::shared_ptr<memory::Mapping> mapping = pool_memory(encoded["memory"].text());
    const ByteView bytes = mapping->slice(static_cast<std::size_t>(encoded["offset"].integer()), spec.byte_size());
    if (bytes.size() <= largest_copied) {
        Tensor copy = Tensor::make(spec, [&](MutableByteView own) { copy_bytes(bytes, own); });
        const std::lock_guard lock(leases_->mutex);
        leases_->dropped.push_back(encoded["lease"].text());
        return copy;
    }

    std::shared_ptr<const void> owner(new char, [leases = leases_](const char* token) {
        const std::unique_ptr<const char> freed_last(token);
        const std::lock_guard lock(leases->mutex);
        if (auto lease = leases->held.extract(token)) leases->dropped.push_back(std::move(lease.mapped().handle));
    });
    const std::lock_guard lock(leases_->mutex);
    leases_->held.emplace(owner.get(),
                          Leases::Lease{encoded["lease"].text(), encoded["memory"].text(), mapping, bytes});
    return {spec, bytes, std::move(owner)};
}

void TensorChannel::release_dropped() {
    std::unique_lock lock(leases_->mutex);
    const std::vector<std::string> dropped = std::exchange(leases_->dropped, {});
    lock.unlock();
    if (!dropped.empty()) client_.notify({"memory.release", [&](JsonWriter& json) { json.field("leases", dropped); }});
}

std::shared_ptr<memory::Mapping> TensorChannel::pool_memory(const std::string& handle) {
    if (const auto known = pool_.find(handle); known != pool_.end()) return known->second;
    // The daemon drops memories that it no longer needs, and our mappings would keep their pages.
    if (pool_.size() >= most_idle_mappings)
        std::erase_if(pool_, [](const auto& each) { return each.second.use_count() == 1; });

    const Reply reply = client_.call({"memory.open", [&](JsonWriter& json) { json.field("memory", handle); }});
    const int fd = reply.descriptors.at(0).get();
    return pool_[handle] =
               std::make_shared<memory::Mapping>(fd, memory::size_of_sealed_memory(fd), memory::Mapping::Access::Read);
}

}  // namespace tpud::client
