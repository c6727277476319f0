#include "daemon/memory/shared_memory.hpp"

#include <fcntl.h>

#include <algorithm>

#include "lib/base/text.hpp"

namespace tpud {
namespace {

constexpr std::size_t most_leases = 8192;
constexpr std::size_t most_attached = 1024;

}  // namespace

SharedMemory::SharedMemory(const HandleContext& context)
    : mailbox_(context.loop.mailbox()),
      unmapper_(context.loop, "tpud-unmap"),
      budget_(context.memory),
      lifetime_(from_seconds(context.limits.handle_expiry_seconds)),
      leases_(context, "lease", most_leases),
      attached_(context, "memory", most_attached),
      expiry_(context.loop, [this] { expire(); }) {
    budget_.add_reclaimer([this](std::optional<UserId> user) { return drop_unused_segments(user, Instant::max()); });
}

template <typename T>
std::shared_ptr<T> SharedMemory::freed_off_loop(std::shared_ptr<T> object) {
    T* const pointer = object.get();
    const auto owner = std::make_shared<std::shared_ptr<T>>(std::move(object));
    return {pointer, [this, owner, mailbox = mailbox_](T*) {
                mailbox.post([this, owner] { unmapper_.submit([owner] { owner->reset(); }, [](const Failure&) {}); });
            }};
}

memory::BlankTensor SharedMemory::allocate(UserId user, const TensorSpec& spec) {
    std::size_t pool_bytes = 0;
    for (PoolSegment& each : pools_[user]) {
        if (auto blank = each.segment->allocate(spec)) {
            each.last_used = now();
            return std::move(*blank);
        }
        pool_bytes += each.segment->mapping().bytes().size();
    }
    const std::size_t size = memory::Segment::next_size(spec.byte_size(), pool_bytes);
    Charge charge = budget_.charge(user, size, "shared memory");
    auto segment = freed_off_loop(std::make_shared<memory::Segment>(size));
    if (!expiry_.active()) expiry_.start(lifetime_);
    return *pools_[user]
                .emplace_back(PoolSegment{new_handle("pool"), std::move(segment), std::move(charge), now()})
                .segment->allocate(spec);
}

const SharedMemory::PoolSegment* SharedMemory::find_segment(UserId user, const auto& matches) const {
    const auto pool = pools_.find(user);
    if (pool == pools_.end()) return nullptr;
    const auto found = std::ranges::find_if(pool->second, matches);
    return found != pool->second.end() ? &*found : nullptr;
}

const SharedMemory::PoolSegment& SharedMemory::segment_called(UserId user, std::string_view memory) const {
    const PoolSegment* found = find_segment(user, [&](const PoolSegment& each) { return each.handle == memory; });
    if (found == nullptr)
        throw Error(Status::NotFound, "this user's pool has no memory " + quote(memory), "no_such_handle");
    return *found;
}

bool SharedMemory::in_pool(UserId user, const Tensor& tensor) const {
    return find_segment(user, [&](const PoolSegment& each) {
               return each.segment->mapping().contains(tensor.bytes);
           }) != nullptr;
}

Place SharedMemory::lend(const Peer& peer, const Tensor& tensor) {
    const PoolSegment* home = find_segment(
        peer.user, [&](const PoolSegment& each) { return each.segment->mapping().contains(tensor.bytes); });
    if (home == nullptr) {
        const memory::BlankTensor copy = allocate(peer.user, tensor.spec);
        copy_bytes(tensor.bytes, copy.bytes);
        return lend(peer, copy.tensor);
    }
    return {home->handle, home->segment->mapping().offset_of(tensor.bytes),
            leases_.add(peer, std::make_shared<Tensor>(tensor))};
}

SharedFd SharedMemory::open(UserId user, std::string_view memory) const {
    const PoolSegment& pooled = segment_called(user, memory);
    if (SharedFd copy = pooled.passing.lock()) return copy;
    const auto copy = std::make_shared<const UniqueFd>(::fcntl(pooled.segment->fd(), F_DUPFD_CLOEXEC, 0));
    if (!*copy) fail_errno("cannot pass {}", memory);
    pooled.passing = copy;
    return copy;
}

std::string SharedMemory::attach(const Peer& peer, const UniqueFd& memfd) {
    const std::size_t size = memory::size_of_sealed_memory(memfd.get());
    Charge charge = budget_.charge(peer.user, size, "the memory");
    auto mapping = std::make_shared<const memory::Mapping>(memfd.get(), size, memory::Mapping::Access::Read);
    return attached_.add(peer,
                         std::make_shared<Attached>(Attached{std::move(charge), freed_off_loop(std::move(mapping))}));
}

Tensor SharedMemory::resolve(const Peer& peer, const TensorSpec& spec, const Place& place) {
    if (place.lease.empty()) {
        if (place.memory.starts_with("pool"))
            fail(Status::InvalidArgument, "a tensor in the daemon's pool needs its 'lease'");
        auto attached = attached_.use(peer, place.memory);
        const ByteView bytes = attached->mapping->slice(place.offset, spec.byte_size());
        return {spec, bytes, std::move(attached)};
    }
    const std::shared_ptr<Tensor> lent = leases_.use(peer, place.lease);
    const ByteView bytes =
        segment_called(peer.user, place.memory).segment->mapping().slice(place.offset, spec.byte_size());
    if (!memory::Mapping::lies_within(bytes, lent->bytes)) {
        fail(Status::InvalidArgument, "the tensor reaches outside what {} covers", quote(place.lease));
    }
    return {spec, bytes, lent->owner};
}

bool SharedMemory::drop_unused_segments(std::optional<UserId> user, Instant used_before) {
    std::size_t dropped = 0;
    for (auto& [owner, pool] : pools_) {
        if (user && owner != *user) continue;
        dropped += std::erase_if(
            pool, [&](const PoolSegment& each) { return each.last_used < used_before && each.segment->unused(); });
    }
    return dropped > 0;
}

void SharedMemory::expire() {
    drop_unused_segments(std::nullopt, now() - lifetime_);
    if (std::ranges::any_of(pools_, [](const auto& each) { return !each.second.empty(); }))
        expiry_.start(lifetime_ / 2);
}

}  // namespace tpud
