#include "tests/fuzz/coral/bus.hpp"

#include <algorithm>

#include "drivers/coral/usb.hpp"
#include "tests/fuzz/target.hpp"

namespace tpud::fuzz {
namespace {

using coral::Endpoint;

/// Far slower than a real one, so that polling a jammed register soon reaches its deadline.
constexpr Duration transfer_time = 4ms;

MutableByteView buffer_of(const libusb_transfer& transfer) {
    return {transfer.buffer, static_cast<std::size_t>(transfer.length)};
}

/// A control transfer's buffer starts with its setup packet.
MutableByteView payload_of(const libusb_transfer& transfer) {
    return buffer_of(transfer).subspan(transfer.endpoint == 0 ? LIBUSB_CONTROL_SETUP_SIZE : 0);
}

/// Moves as much of the first message as fits. A short packet ends the read after it.
std::size_t deal(std::deque<Bytes>& messages, MutableByteView to) {
    Bytes& first = messages.front();
    const std::size_t size = std::min(first.size(), to.size());
    copy_bytes(ByteView(first).first(size), to);
    first = copy_of(ByteView(first).subspan(size));
    if (first.empty()) messages.pop_front();
    return size;
}

}  // namespace

std::optional<coral::Stick> Bus::look() const {
    if (time < back_at_) return std::nullopt;
    return coral::Stick{.name = "1-1",
                        .address = {1, address % 256},
                        .megabits_per_second = megabits_per_second,
                        .bootloader = device.bootloader,
                        .driver = holder == Holder::Nobody ? "" : "usbfs"};
}

int Bus::outcome(std::initializer_list<libusb_error> errors) {
    const Mishap mishap = mischief.next();
    suffer(mishap);
    return mishap == Mishap::Fail ? std::data(errors)[mischief.byte() % errors.size()] : LIBUSB_SUCCESS;
}

int Bus::reset() {
    require(is_idle(), "no transfer is in flight at a reset");
    if (const int error = outcome({LIBUSB_ERROR_NOT_FOUND, LIBUSB_ERROR_OTHER})) return error;
    if (handle_is_live() && device.reset()) enumerate(100ms);
    return handle_is_live() ? LIBUSB_SUCCESS : LIBUSB_ERROR_NOT_FOUND;
}

void Bus::enumerate(Duration absence) {
    ++address;
    back_at_ = time + absence;
    holder = Holder::Nobody;
    wedged_ = false;
}

void Bus::make_peace() {
    mischief.stop();
    time = std::max(time, back_at_);
    if (holder == Holder::Stranger) holder = Holder::Nobody;
    wedged_ = false;
    device.jammed.clear();
}

void Bus::submit(libusb_transfer& transfer) {
    require(!has(transfer), "a transfer is submitted once");
    transfer.actual_length = 0;
    pending_.push_back({&transfer});
}

void Bus::cancel(const libusb_transfer& transfer) {
    const auto found = std::ranges::find(pending_, &transfer, &Pending::transfer);
    if (found != pending_.end()) found->cancelled = true;
}

bool Bus::has(const libusb_transfer& transfer) const {
    return std::ranges::count(pending_, &transfer, &Pending::transfer) > 0;
}

std::deque<Bytes>* Bus::source_of(const libusb_transfer& transfer) {
    switch (Endpoint{transfer.endpoint}) {
    case Endpoint::Output: return &device.outputs;
    case Endpoint::Events: return &device.events;
    case Endpoint::Notices: return &device.notices;
    default: return nullptr;
    }
}

bool Bus::can_end(const Pending& pending) {
    if (pending.cancelled || !handle_is_live() || holder != Holder::Driver) return true;
    const std::deque<Bytes>* source = source_of(*pending.transfer);
    if (wedged_ || pending.lost || (source != nullptr && source->empty())) return false;
    // An endpoint serves its transfers in order.
    const auto endpoint_of = [](const Pending& each) { return each.transfer->endpoint; };
    return &*std::ranges::find(pending_, endpoint_of(pending), endpoint_of) == &pending;
}

void Bus::handle_events(Duration patience) {
    if (!end_one()) time += patience;
    while (!trickling_ && end_one()) {
    }
}

bool Bus::end_one() {
    auto next = pending_.end();
    for (auto each = pending_.begin(); each != pending_.end() && (next == pending_.end() || trickling_); ++each) {
        if (can_end(*each)) next = each;
    }
    if (next == pending_.end()) return false;
    end(*next);
    if (next->lost) return true;
    libusb_transfer* transfer = next->transfer;
    pending_.erase(next);
    transfer->callback(transfer);
    return true;
}

void Bus::end(Pending& pending) {
    libusb_transfer& transfer = *pending.transfer;
    // The kernel may touch the buffer until now, so the sanitizer should see it touched.
    [[maybe_unused]] const volatile std::uint8_t last = buffer_of(transfer).back();
    if (pending.cancelled || !handle_is_live() || holder != Holder::Driver) {
        transfer.status = handle_is_live() ? LIBUSB_TRANSFER_CANCELLED : LIBUSB_TRANSFER_NO_DEVICE;
        pending.lost = false;
        return;
    }
    time += transfer_time;
    const Mishap mishap = mischief.next();
    pending.lost = mishap == Mishap::Lose;
    if (!pending.lost) exchange(transfer, mishap);
    suffer(mishap);
}

void Bus::exchange(libusb_transfer& transfer, Mishap mishap) {
    MutableByteView data = payload_of(transfer);
    const bool cut = mishap == Mishap::Shorten || mishap == Mishap::Fail;
    if (cut) data = data.first(std::min<std::size_t>(data.size(), mischief.byte()));

    std::deque<Bytes>* source = source_of(transfer);
    if (source != nullptr) {
        data = data.first(deal(*source, data));
    } else if (Endpoint{transfer.endpoint} == Endpoint::Send) {
        device.take(data.size());
    } else {
        if (mishap == Mishap::Jam) device.jammed[Device::register_in(buffer_of(transfer))] = mischief.word();
        device.control(buffer_of(transfer));
    }
    if (mishap == Mishap::Garble && Endpoint{transfer.endpoint} != Endpoint::Send) {
        for (std::uint8_t& byte : data.first(std::min<std::size_t>(data.size(), 16))) byte ^= mischief.byte();
    }
    if (source == &device.outputs) delivered.insert(delivered.end(), data.begin(), data.end());

    constexpr std::array failures{LIBUSB_TRANSFER_ERROR, LIBUSB_TRANSFER_STALL, LIBUSB_TRANSFER_OVERFLOW,
                                  LIBUSB_TRANSFER_NO_DEVICE};
    transfer.status = mishap == Mishap::Fail ? failures[mischief.byte() % failures.size()] : LIBUSB_TRANSFER_COMPLETED;
    transfer.actual_length = static_cast<int>(data.size());
}

void Bus::suffer(Mishap mishap) {
    switch (mishap) {
    case Mishap::Delay: time += mischief.byte() * 10ms; break;
    case Mishap::Wedge: wedged_ = true; break;
    case Mishap::Notice: device.notices.push_back({mischief.byte(), 0, 0, 0}); break;
    case Mishap::StrayEvent: device.raise_event(mischief.byte()); break;
    case Mishap::StrayOutput: device.produce(mischief.byte() * 9U); break;
    case Mishap::Trickle: trickling_ = !trickling_; break;
    case Mishap::Unplug:
        device = {};
        enumerate(mischief.byte() * 200ms);
        break;
    case Mishap::ForeignReset: holder = mischief.byte() % 2 == 0 ? Holder::Nobody : Holder::Stranger; break;
    default: break;
    }
}

}  // namespace tpud::fuzz
