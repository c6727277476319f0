#pragma once

#include "lib/tensor/tensor.hpp"

/// NumPy's .npy files, versions 1 to 3.
namespace tpud::npy {

/// The first bytes of a file that always hold its whole header: a longer one is refused.
inline constexpr std::size_t max_header_bytes = 16 * KiB;

struct Header {
    TensorSpec spec;
    /// Where the elements start in the file.
    std::size_t data_offset = 0;
    /// The elements need swap_bytes().
    bool big_endian = false;
    /// The first dimension varies fastest, so a row is not in one piece. False where that makes no difference.
    bool fortran_order = false;
};

bool has_magic(ByteView file);

/// `start` is the file's first max_header_bytes, or all of a shorter one.
Header parse_header(ByteView start);

/// Throws unless the `bytes` that follow the header are exactly its array.
void check_data_size(const Header& header, std::uint64_t bytes);

/// Reverses the bytes of each element, in place.
void swap_bytes(DType dtype, MutableByteView elements);

/// The array in a whole file, little-endian and row-major. It stays in the file's storage unless it needs reordering.
Tensor read(Bytes file);

/// What goes before a tensor's bytes to make a file. Throws for bfloat16, which NumPy lacks.
Bytes header_for(const TensorSpec& spec);
Bytes write(const Tensor& tensor);

}  // namespace tpud::npy
