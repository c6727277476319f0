#include "lib/memory/mapping.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <functional>

#include "lib/base/error.hpp"

namespace tpud::memory {

Mapping::Mapping(int fd, std::size_t size, Access access) {
    void* start = ::mmap(nullptr, size, access == Access::Read ? PROT_READ : PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (start == MAP_FAILED) fail_errno("cannot map {} bytes of shared memory", size);
    bytes_ = {static_cast<std::uint8_t*>(start), size};
}

Mapping::~Mapping() { ::munmap(bytes_.data(), bytes_.size()); }

ByteView Mapping::slice(std::size_t offset, std::size_t size) const {
    if (offset > bytes_.size() || size > bytes_.size() - offset) {
        fail(Status::InvalidArgument, "{} bytes at offset {} do not fit in a memory of {}", size, offset,
             bytes_.size());
    }
    return bytes_.subspan(offset, size);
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
