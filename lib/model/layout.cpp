#include "lib/model/layout.hpp"

#include <algorithm>

#include "lib/tensor/element.hpp"

namespace tpud::model {
namespace {

/// `position` is that of the first byte in its tensor: a range may start inside an element.
void copy(const std::uint8_t* __restrict from, std::uint8_t* __restrict to, std::size_t size, SignFlip flip,
          std::size_t position = 0) {
    if (flip == SignFlip::None) {
        std::memcpy(to, from, size);
        return;
    }
    const bool every_byte = flip == SignFlip::Int8;
    const std::uint8_t even = every_byte || position % 2 == 1 ? 0x80 : 0;
    const std::uint8_t odd = every_byte || position % 2 == 0 ? 0x80 : 0;
    for (std::size_t i = 0; i + 1 < size; i += 2) {
        to[i] = from[i] ^ even;
        to[i + 1] = from[i + 1] ^ odd;
    }
    if (size % 2 == 1) to[size - 1] = from[size - 1] ^ even;
}

/// Calls `write(from, to, size)` for each stretch. It returns how many bytes it wrote.
void for_each_stretch(std::span<const CopyRun> runs, const std::uint8_t* raw, std::uint8_t* to, auto write) {
    for (const CopyRun run : runs) {
        for (std::size_t i = 0; i < run.count; ++i) to += write(raw + run.offset + i * run.stride, to, run.size);
    }
}

template <typename From>
void narrow(std::span<const CopyRun> runs, ByteView raw, MutableByteView tensor, Quantization quantization) {
    for_each_stretch(runs, raw.data(), tensor.data(),
                     [=](const std::uint8_t* from, std::uint8_t* to, std::size_t size) {
                         for (std::size_t i = 0; i < size / sizeof(From); ++i) {
                             const auto value = static_cast<float>(element::load<From>({from, size}, i));
                             to[i] = element::convert<std::uint8_t>(value / quantization.scale +
                                                                    static_cast<float>(quantization.zero_point));
                         }
                         return size / sizeof(From);
                     });
}

}  // namespace

InputLayout::InputLayout(std::size_t pieces, std::size_t piece_bytes, std::size_t padded_piece_bytes, SignFlip flip)
    : pieces_(pieces), piece_bytes_(piece_bytes), padded_piece_bytes_(padded_piece_bytes), flip_(flip) {}

std::size_t InputLayout::verbatim_bytes() const {
    if (flip_ != SignFlip::None) return 0;
    return piece_bytes_ == padded_piece_bytes_ ? padded_bytes() : piece_bytes_;
}

ByteView InputLayout::prepare(ByteView tensor, Range range, MutableByteView staging) const {
    if (!needs_staging(range)) return range.of(tensor);
    for (std::size_t done = 0; done < range.size;) {
        const std::size_t piece = (range.offset + done) / padded_piece_bytes_;
        const std::size_t within = (range.offset + done) % padded_piece_bytes_;
        const bool padding = within >= piece_bytes_;
        const std::size_t size = std::min(range.size - done, (padding ? padded_piece_bytes_ : piece_bytes_) - within);
        if (padding) {
            std::memset(&staging[done], 0, size);
        } else {
            copy(&tensor[piece * piece_bytes_ + within], &staging[done], size, flip_, within);
        }
        done += size;
    }
    return staging.first(range.size);
}

OutputLayout::OutputLayout(std::size_t raw_bytes, std::vector<CopyRun> runs, Conversion conversion)
    : raw_bytes_(raw_bytes), runs_(std::move(runs)), conversion_(conversion) {
    for (const CopyRun& run : runs_) used_bytes_ = std::max(used_bytes_, run.end());
}

bool OutputLayout::is_verbatim() const {
    return conversion_.flip == SignFlip::None && conversion_.narrowing == Narrowing::None && runs_.size() == 1 &&
           runs_[0].count == 1 && runs_[0].size == raw_bytes_;
}

void OutputLayout::unpack(ByteView raw, MutableByteView tensor) const {
    if (conversion_.narrowing == Narrowing::FromFloat32) {
        narrow<float>(runs_, raw, tensor, conversion_.quantization);
    } else if (conversion_.narrowing == Narrowing::FromInt16) {
        narrow<std::int16_t>(runs_, raw, tensor, {});
    } else {
        const SignFlip flip = conversion_.flip;
        for_each_stretch(runs_, raw.data(), tensor.data(),
                         [flip](const std::uint8_t* from, std::uint8_t* to, std::size_t size) {
                             // One channel, as in a mask, is too common to pay for a call on each byte.
                             if (size == 1) {
                                 *to = flip == SignFlip::None ? *from : *from ^ 0x80;
                             } else {
                                 copy(from, to, size, flip);
                             }
                             return size;
                         });
    }
}

}  // namespace tpud::model
