#include "drivers/coral/outbox.hpp"

namespace tpud::coral {

Outbox::Slot& Outbox::next_slot() {
    const std::size_t index = (oldest_ + sending_) % most_transfers;
    if (index == slots_.size()) slots_.emplace_back(usb_);
    return slots_[index];
}

MutableByteView Outbox::stage(std::size_t size) {
    Bytes& staging = next_slot().staging;
    if (staging.size() < size) staging.resize(size);
    return std::span(staging).first(size);
}

void Outbox::send(ByteView bytes, const hal::Deadline& deadline) {
    next_slot().transfer.start_write(bytes, deadline);
    ++sending_;
    bytes_in_flight_ += bytes.size();
}

void Outbox::advance() {
    while (!empty() && !slots_[oldest_].transfer.in_flight()) {
        bytes_in_flight_ -= slots_[oldest_].transfer.whole_result("sending to the device").size();
        --sending_;
        // Starting afresh gives each run of a model the same slots, whose staging is then of the right size.
        oldest_ = empty() ? 0 : (oldest_ + 1) % most_transfers;
    }
}

}  // namespace tpud::coral
