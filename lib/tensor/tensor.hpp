#pragma once

#include <memory>
#include <string>

#include "lib/base/bytes.hpp"
#include "lib/tensor/dtype.hpp"
#include "lib/tensor/shape.hpp"

namespace tpud {

struct TensorSpec {
    DType dtype = DType::Uint8;
    Shape shape;

    /// Throws if a dimension is unknown.
    std::size_t byte_size() const { return shape.elements() * size_of(dtype); }

    bool operator==(const TensorSpec&) const = default;
};

/// As in uint8[1, 224, 224, 3].
std::string to_string(const TensorSpec& spec);

/// A read-only view of row-major elements, which need not be aligned. Cheap to copy, and safe to share between threads.
struct Tensor {
    TensorSpec spec;
    ByteView bytes;
    /// Keeps `bytes` alive, be they on the heap or in mapped memory.
    std::shared_ptr<const void> owner;

    /// Throws unless the bytes are exactly as many as the spec calls for.
    static Tensor view(const TensorSpec& spec, ByteView bytes, std::shared_ptr<const void> owner);
    static Tensor adopt(const TensorSpec& spec, Bytes bytes);

    /// A new tensor on the heap. `fill` takes a MutableByteView, and must write every byte of it.
    static Tensor make(const TensorSpec& spec, auto&& fill) {
        const std::size_t size = spec.byte_size();
        auto storage = std::make_shared_for_overwrite<std::uint8_t[]>(size);
        const MutableByteView bytes(storage.get(), size);
        fill(bytes);
        return {spec, bytes, std::move(storage)};
    }

    /// One slice along the first dimension, in the same storage.
    Tensor row(std::size_t index) const;
};

}  // namespace tpud
