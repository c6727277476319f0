#pragma once

#include "lib/model/script.hpp"
#include "lib/tensor/dtype.hpp"

namespace tpud::model {

/// The device holds signed elements with their top bit inverted. The value is the size of such an element.
enum class SignFlip : std::uint8_t { None = 0, Int8 = 1, Int16 = 2 };

/// How a caller's tensor becomes what the device reads: one or more pieces, each padded with zeros.
class InputLayout {
public:
    InputLayout(std::size_t pieces, std::size_t piece_bytes, std::size_t padded_piece_bytes, SignFlip flip);

    std::size_t padded_bytes() const { return pieces_ * padded_piece_bytes_; }

    /// So many bytes at the start go to the device just as the caller has them.
    std::size_t verbatim_bytes() const;
    bool needs_staging(Range range) const { return range.end() > verbatim_bytes(); }

    /// The bytes to send for any range within padded_bytes(). They lie in `tensor` if they can. If the range
    /// needs_staging() they are written to the start of `staging`, which must then have room for them.
    ByteView prepare(ByteView tensor, Range range, MutableByteView staging) const;

private:
    std::size_t pieces_;
    std::size_t piece_bytes_;
    std::size_t padded_piece_bytes_;
    SignFlip flip_;
};

/// `count` evenly spaced stretches of a raw output, which come one after another in the tensor. All are in bytes.
struct CopyRun {
    std::uint32_t offset;
    std::uint32_t size;
    std::uint32_t count = 1;
    std::uint32_t stride = 0;

    std::size_t end() const { return offset + std::size_t{count - 1} * stride + size; }
};

/// Early compilers left it to the host to turn some outputs into uint8.
enum class Narrowing : std::uint8_t { None, FromFloat32, FromInt16 };

/// How what the device writes, in tiles and with padding, becomes the caller's tensor.
class OutputLayout {
public:
    struct Conversion {
        SignFlip flip = SignFlip::None;
        Narrowing narrowing = Narrowing::None;
        /// For Narrowing::FromFloat32.
        Quantization quantization;
    };

    /// The runs lie within `raw_bytes`, and are in the tensor's order.
    OutputLayout(std::size_t raw_bytes, std::vector<CopyRun> runs, Conversion conversion);

    std::size_t raw_bytes() const { return raw_bytes_; }
    /// The raw bytes from here on are padding.
    std::size_t used_bytes() const { return used_bytes_; }
    std::span<const CopyRun> runs() const { return runs_; }

    /// The raw output is the tensor, byte for byte, so it can be received in place with no unpack().
    bool is_verbatim() const;

    /// Writes every byte of `tensor`, in one pass. The two must not overlap.
    void unpack(ByteView raw, MutableByteView tensor) const;

private:
    std::size_t raw_bytes_;
    std::size_t used_bytes_ = 0;
    std::vector<CopyRun> runs_;
    Conversion conversion_;
};

}  // namespace tpud::model
