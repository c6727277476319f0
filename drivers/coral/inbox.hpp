#pragma once

#include <deque>

#include "drivers/coral/usb.hpp"

namespace tpud::coral {

/// The stick's output: a plain stream of bytes, cut wherever the device likes, which is dealt out in order to the
/// places that expect it. Nothing here waits for the stick.
///
/// A read is always posted beyond what is expected, so that a byte too many is seen and cannot shift a later result.
class Inbox {
public:
    explicit Inbox(Usb& usb);

    /// The next bytes go to `place`, which must stay until none are missing.
    void expect(MutableByteView place);
    std::size_t missing_bytes() const { return missing_bytes_; }

    /// After advance(): whether bytes have come that nothing expects.
    bool has_surplus() const;

    /// Deals out what has come, and posts more reads. Throws if one failed.
    void advance(const hal::Deadline& deadline);

private:
    static constexpr std::size_t most_reads = 32;

    struct Read {
        explicit Read(Usb& usb) : transfer(usb, Endpoint::Output) {}
        Bytes buffer;
        Transfer transfer;
    };

    /// Returns how many of the bytes found a place.
    std::size_t deal(ByteView bytes);
    void post_reads(const hal::Deadline& deadline);

    Usb& usb_;
    std::size_t piece_size_;
    std::size_t largest_read_;

    /// A ring, which grows on first use.
    std::deque<Read> reads_;
    std::size_t oldest_ = 0;
    std::size_t posted_ = 0;
    std::size_t posted_bytes_ = 0;
    std::size_t dealt_from_oldest_ = 0;

    std::deque<MutableByteView> places_;
    std::size_t missing_bytes_ = 0;
};

/// Reads and drops the output and events that a stick still holds, until it falls silent or the deadline passes.
void drain(Usb& usb, const hal::Deadline& deadline);

}  // namespace tpud::coral
