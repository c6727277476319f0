#include "lib/memory/segment.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>

#include "lib/base/arithmetic.hpp"
#include "lib/base/error.hpp"

namespace tpud::memory {
namespace {

constexpr std::size_t cache_line = 64;

constexpr std::size_t round_up(std::size_t size, std::size_t unit) { return divide_up(size, unit) * unit; }

UniqueFd make_memfd(std::size_t size) {
    UniqueFd fd(::memfd_create("tpud", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (!fd || ::ftruncate(fd.get(), static_cast<off_t>(size)) != 0)
        fail_errno("cannot make {} bytes of shared memory", size);
    return fd;
}

}  // namespace

std::size_t Segment::next_size(std::size_t bytes, std::size_t existing) {
    constexpr std::size_t smallest = 256 * KiB;
    return round_up(std::max(bytes, std::clamp(existing, smallest, 16 * MiB)), smallest);
}

Segment::Segment(std::size_t size)
    : fd_(make_memfd(size)), mapping_(fd(), size, Mapping::Access::ReadWrite), free_{{0, size}} {
    // Our own mapping predates the seal, and so stays writable.
    if (::fcntl(fd(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE | F_SEAL_SEAL) != 0) {
        fail_errno("cannot seal shared memory (it needs Linux 5.1)");
    }
}

std::optional<BlankTensor> Segment::allocate(const TensorSpec& spec) {
    const std::size_t size = round_up(std::max<std::size_t>(spec.byte_size(), 1), cache_line);
    std::unique_lock lock(mutex_);
    // The lowest fit, so that the same few pages stay in use and in the cache.
    const auto fit = std::ranges::find_if(free_, [&](const auto& gap) { return gap.second >= size; });
    if (fit == free_.end()) return std::nullopt;
    const std::size_t offset = fit->first;
    if (fit->second > size) free_.emplace_hint(std::next(fit), offset + size, fit->second - size);
    free_.erase(fit);
    lock.unlock();

    const MutableByteView bytes = mapping_.bytes().subspan(offset, spec.byte_size());
    std::shared_ptr<const void> owner(
        bytes.data(), [self = shared_from_this(), offset, size](const void*) { self->free(offset, size); });
    return BlankTensor{{spec, bytes, std::move(owner)}, bytes};
}

void Segment::free(std::size_t offset, std::size_t size) {
    const std::lock_guard lock(mutex_);
    if (const auto after = free_.extract(offset + size)) size += after.mapped();
    const auto next = free_.lower_bound(offset);
    if (next != free_.begin() && std::prev(next)->first + std::prev(next)->second == offset) {
        std::prev(next)->second += size;
    } else {
        free_.emplace_hint(next, offset, size);
    }
}

bool Segment::unused() const {
    const std::lock_guard lock(mutex_);
    return !free_.empty() && free_.begin()->second == mapping_.bytes().size();
}

}  // namespace tpud::memory
