#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "lib/base/unique_fd.hpp"
#include "lib/memory/mapping.hpp"
#include "lib/tensor/tensor.hpp"

namespace tpud::memory {

/// A tensor that has yet to be filled in, through `bytes`, before anyone else is given it.
struct BlankTensor {
    Tensor tensor;
    MutableByteView bytes;
};

/// A memfd that only this process can write, handed out in pieces that are reused. Making and faulting in fresh
/// memory for each tensor would cost over ten times as much. Thread-safe.
class Segment : public std::enable_shared_from_this<Segment> {
public:
    /// How large to make the next segment, for a tensor of `bytes` that fits in none of the `existing` bytes.
    static std::size_t next_size(std::size_t bytes, std::size_t existing);

    explicit Segment(std::size_t size);

    /// Nothing if there is no room. The piece is free again once the last copy of the tensor has gone.
    std::optional<BlankTensor> allocate(const TensorSpec& spec);
    bool unused() const;

    int fd() const { return fd_.get(); }
    const Mapping& mapping() const { return mapping_; }

private:
    void free(std::size_t offset, std::size_t size);

    UniqueFd fd_;
    Mapping mapping_;
    mutable std::mutex mutex_;
    /// Sizes by offset. Neighbours are always joined.
    std::map<std::size_t, std::size_t> free_;
};

}  // namespace tpud::memory
