#include "drivers/coral/inbox.hpp"

#include <algorithm>

#include "drivers/coral/chip.hpp"
#include "lib/base/arithmetic.hpp"

namespace tpud::coral {
namespace {

/// The most that other drivers ask of real hardware at once.
constexpr std::size_t large_read = 32 * KiB;

/// Nothing says that a device has no more to send. One that has answers a read within microseconds.
constexpr Duration silence = 10ms;

}  // namespace

Inbox::Inbox(Usb& usb)
    : usb_(usb),
      piece_size_(output_piece_size(usb.stick())),
      // At high speed each piece is a short packet, which ends a read of any size.
      largest_read_(usb.stick().high_speed() ? piece_size_ : large_read) {}

void Inbox::expect(MutableByteView place) {
    places_.push_back(place);
    missing_bytes_ += place.size();
}

bool Inbox::has_surplus() const {
    if (posted_ == 0) return false;
    const Transfer& read = reads_[oldest_].transfer;
    return !read.in_flight() && read.moved() > dealt_from_oldest_;
}

void Inbox::advance(const hal::Deadline& deadline) {
    while (posted_ > 0 && !reads_[oldest_].transfer.in_flight()) {
        const Transfer& read = reads_[oldest_].transfer;
        const ByteView bytes = read.result("reading output");
        dealt_from_oldest_ += deal(bytes.subspan(dealt_from_oldest_));
        if (dealt_from_oldest_ < bytes.size()) return;

        dealt_from_oldest_ = 0;
        posted_bytes_ -= read.size();
        --posted_;
        oldest_ = (oldest_ + 1) % most_reads;
    }
    post_reads(deadline);
}

std::size_t Inbox::deal(ByteView bytes) {
    std::size_t dealt = 0;
    while (dealt < bytes.size() && !places_.empty()) {
        MutableByteView& place = places_.front();
        const std::size_t count = std::min(place.size(), bytes.size() - dealt);
        copy_bytes(bytes.subspan(dealt, count), place);
        dealt += count;
        place = place.subspan(count);
        if (place.empty()) places_.pop_front();
    }
    missing_bytes_ -= dealt;
    return dealt;
}

void Inbox::post_reads(const hal::Deadline& deadline) {
    // Each place may end a read early with a short packet, and one whole piece is to be left over after them all.
    const std::size_t wanted = missing_bytes_ + std::max<std::size_t>(places_.size(), 1) * piece_size_;
    while (posted_ < most_reads && posted_bytes_ < wanted) {
        // A read ends only when it is full or gets a short packet, and overflows if it ends inside a packet. So it is
        // of whole pieces, and of more than one only if that many bytes are certain to come.
        const std::size_t certain = missing_bytes_ - std::min(missing_bytes_, posted_bytes_);
        const std::size_t pieces = divide_up(certain, piece_size_);
        const std::size_t size = std::clamp(pieces * piece_size_, piece_size_, largest_read_);

        const std::size_t index = (oldest_ + posted_) % most_reads;
        if (index == reads_.size()) reads_.emplace_back(usb_);
        Read& read = reads_[index];
        if (read.buffer.size() < size) read.buffer.resize(size);
        read.transfer.start_read(std::span(read.buffer).first(size), deadline);
        ++posted_;
        posted_bytes_ += size;
    }
}

void drain(Usb& usb, const hal::Deadline& deadline) {
    Bytes output_buffer(large_read);
    Bytes event_buffer(KiB);
    Transfer output(usb, Endpoint::Output);
    Transfer event(usb, Endpoint::Events);
    do {
        output.start_read(output_buffer, deadline);
        event.start_read(event_buffer, deadline);
        usb.await([&] { return !output.in_flight() || !event.in_flight(); }, deadline.at_most(silence));
        usb.cancel_all();
    } while (output.moved() + event.moved() > 0 && !deadline.passed());
}

}  // namespace tpud::coral
