#pragma once

#include "lib/base/bytes.hpp"

namespace tpud::memory {

/// A whole file, mapped and shared.
class Mapping {
public:
    enum class Access { Read, ReadWrite };

    Mapping(int fd, std::size_t size, Access access);
    ~Mapping();
    Mapping(const Mapping&) = delete;
    Mapping& operator=(const Mapping&) = delete;

    MutableByteView bytes() const { return bytes_; }
    bool contains(ByteView part) const { return lies_within(part, bytes_); }
    std::size_t offset_of(ByteView part) const { return static_cast<std::size_t>(part.data() - bytes_.data()); }
    /// Throws unless all of it is inside.
    ByteView slice(std::size_t offset, std::size_t size) const;

    /// Stops sharing: these parts keep their addresses and their bytes, whatever the file's owner writes from now on.
    /// Other threads may be reading them meanwhile. The rest becomes zeros.
    void keep_privately(std::span<const ByteView> parts);

    static bool lies_within(ByteView part, ByteView whole);

private:
    /// Of no file.
    explicit Mapping(std::size_t size);

    MutableByteView bytes_;
};

/// The size of another process's memory, if it is safe to map: touching a page that has been cut off a file, or
/// that a file system cannot supply, would kill or hang us. Throws for anything but a memfd that cannot shrink.
std::size_t size_of_sealed_memory(int fd);

}  // namespace tpud::memory
