#include "lib/memory/mapping.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <functional>

#include "lib/base/error.hpp"

namespace tpud::memory {
namespace {

MutableByteView map(std::size_t size, int protection, int flags, int fd) {
    void* start = ::mmap(nullptr, size, protection, flags, fd, 0);
    if (start == MAP_FAILED) fail_errno("cannot map {} bytes of shared memory", size);
    return {static_cast<std::uint8_t*>(start), size};
}

}  // namespace

Mapping::Mapping(int fd, std::size_t size, Access access)
    : bytes_(map(size, access == Access::Read ? PROT_READ : PROT_READ | PROT_WRITE, MAP_SHARED, fd)) {}

Mapping::Mapping(std::size_t size) : bytes_(map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1)) {}

Mapping::~Mapping() {
    if (!bytes_.empty()) ::munmap(bytes_.data(), bytes_.size());
}

ByteView Mapping::slice(std::size_t offset, std::size_t size) const {
    if (offset > bytes_.size() || size > bytes_.size() - offset) {
        fail(Status::InvalidArgument, "{} bytes at offset {} do not fit in a memory of {}", size, offset,
             bytes_.size());
    }
    return bytes_.subspan(offset, size);
}

void Mapping::keep_privately(std::span<const ByteView> parts) {
    const std::size_t size = bytes_.size();
    Mapping copy(size);
    for (const ByteView part : parts) copy_bytes(part, copy.bytes_.subspan(offset_of(part)));
    if (::mremap(copy.bytes_.data(), size, size, MREMAP_MAYMOVE | MREMAP_FIXED, bytes_.data()) == MAP_FAILED) {
        fail_errno("cannot replace {} bytes of shared memory", size);
    }
    copy.bytes_ = {};
}

bool Mapping::lies_within(ByteView part, ByteView whole) {
    const std::less_equal<> not_after;
    return not_after(whole.data(), part.data()) && not_after(part.data() + part.size(), whole.data() + whole.size());
}

std::size_t size_of_sealed_memory(int fd) {
    // The seals come first, because asking for them never reaches a file system, which might block.
    const int seals = ::fcntl(fd, F_GET_SEALS);
    struct statfs system{};
    struct stat file{};
    if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || ::fstatfs(fd, &system) != 0 || system.f_type != TMPFS_MAGIC ||
        ::fstat(fd, &file) != 0 || file.st_size == 0) {
        fail(Status::InvalidArgument,
             "shared memory must be a memfd of ordinary pages that is not empty, and is sealed with F_SEAL_SHRINK");
    }
    return static_cast<std::size_t>(file.st_size);
}

}  // namespace tpud::memory
