#pragma once

#include <deque>

#include "drivers/coral/usb.hpp"

namespace tpud::coral {

/// The transfers on their way to the stick, in order. Nothing here waits for the stick.
class Outbox {
public:
    /// The most that Google's driver sends at once, and so the most that hardware is known to take.
    static constexpr std::size_t largest_transfer = 1 * MiB;

    explicit Outbox(Usb& usb) : usb_(usb) {}

    bool empty() const { return sending_ == 0; }
    bool has_room() const { return sending_ < most_transfers && bytes_in_flight_ < most_bytes; }

    /// Memory for the next transfer to be built in, which lasts as long as that transfer.
    MutableByteView stage(std::size_t size);

    /// Needs room. `bytes` must stay until the outbox is empty or its transfers are cancelled.
    void send(ByteView bytes, const hal::Deadline& deadline);

    /// Forgets the transfers that have ended. Throws if one failed.
    void advance();

private:
    static constexpr std::size_t most_transfers = 16;
    /// Enough that the bus never waits for us, and a small part of what the kernel allows for all programs.
    static constexpr std::size_t most_bytes = largest_transfer + largest_transfer / 2;

    struct Slot {
        explicit Slot(Usb& usb) : transfer(usb, Endpoint::Send) {}
        Bytes staging;
        Transfer transfer;
    };

    Slot& next_slot();

    Usb& usb_;
    /// A ring, which grows on first use.
    std::deque<Slot> slots_;
    std::size_t oldest_ = 0;
    std::size_t sending_ = 0;
    std::size_t bytes_in_flight_ = 0;
};

}  // namespace tpud::coral
