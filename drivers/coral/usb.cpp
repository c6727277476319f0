#include "drivers/coral/usb.hpp"

#include <libusb.h>

#include <algorithm>
#include <utility>

#include "hal/fault.hpp"
#include "lib/coral/node.hpp"

namespace tpud::coral {
namespace {

using hal::Cause;

constexpr int interface_number = 0;
/// A healthy stick answers in well under a millisecond.
constexpr Duration control_patience = 1s;

std::string_view describe(libusb_transfer_status status) {
    switch (status) {
    case LIBUSB_TRANSFER_STALL: return "the device refused it (endpoint stall)";
    case LIBUSB_TRANSFER_OVERFLOW: return "the device sent more than was asked for";
    case LIBUSB_TRANSFER_CANCELLED:
    case LIBUSB_TRANSFER_NO_DEVICE: return "the transfer was cut off";
    default: return "USB transfer error";
    }
}

/// The stick as it is now, unless it has left the bus since.
std::optional<Stick> look_again(const Stick& stick) {
    auto current = read_stick(stick.name);
    return current && current->address == stick.address ? current : std::nullopt;
}

Error unplugged(const Stick& stick) { return hal::fault(Cause::Unplugged, stick.location() + " has left the bus"); }

Error held(const Stick& stick) { return hal::fault(Cause::Held, "another program holds " + stick.location()); }

Error forbidden(const Stick& stick) { return hal::fault(Cause::NoPermission, "no permission to open " + stick.node()); }

Error cannot_open(const Stick& stick, int code) {
    if (!look_again(stick)) return unplugged(stick);
    if (auto fault = node_fault(stick)) return std::move(*fault);
    if (code == LIBUSB_ERROR_ACCESS) return forbidden(stick);
    return hal::fault(Cause::Transfer, fmt::format("cannot open {}: {}", stick.node(), libusb_strerror(code)));
}

}  // namespace

std::optional<Error> node_fault(const Stick& stick) {
    const NodeAccess access = node_access(stick);
    if (access == NodeAccess::Usable) return std::nullopt;
    if (access == NodeAccess::Forbidden) return forbidden(stick);
    return hal::fault(Cause::NodeAbsent, fmt::format("{} has no device node {}", stick.location(), stick.node()));
}

Transfer::Transfer(Usb& usb, Endpoint endpoint) : usb_(usb), raw_(libusb_alloc_transfer(0)) {
    if (!raw_) throw std::bad_alloc();
    raw_->endpoint = static_cast<std::uint8_t>(endpoint);
    raw_->type = endpoint == Endpoint::Control   ? LIBUSB_TRANSFER_TYPE_CONTROL
                 : endpoint == Endpoint::Notices ? LIBUSB_TRANSFER_TYPE_INTERRUPT
                                                 : LIBUSB_TRANSFER_TYPE_BULK;
    raw_->user_data = this;
    raw_->callback = [](libusb_transfer* raw) {
        auto* self = static_cast<Transfer*>(raw->user_data);
        self->in_flight_ = false;
        self->usb_.some_ended_ = true;
        std::erase(self->usb_.in_flight_, self);
    };
}

Transfer::~Transfer() {
    cancel();
    libusb_free_transfer(raw_);
}

void Transfer::start_read(MutableByteView buffer, const hal::Deadline& deadline) {
    raw_->buffer = buffer.data();
    raw_->length = static_cast<int>(buffer.size());
    usb_.submit(*this, deadline);
}

void Transfer::start_write(ByteView bytes, const hal::Deadline& deadline) {
    // libusb has one buffer type for both directions, and does not write to an outgoing one.
    start_read({const_cast<std::uint8_t*>(bytes.data()), bytes.size()}, deadline);
}

std::size_t Transfer::size() const { return static_cast<std::size_t>(raw_->length); }

std::size_t Transfer::moved() const { return static_cast<std::size_t>(raw_->actual_length); }

ByteView Transfer::result(std::string_view what) const {
    if (raw_->status != LIBUSB_TRANSFER_COMPLETED) usb_.fail(what, describe(raw_->status));
    return {raw_->buffer + (raw_->type == LIBUSB_TRANSFER_TYPE_CONTROL ? LIBUSB_CONTROL_SETUP_SIZE : 0), moved()};
}

ByteView Transfer::whole_result(std::string_view what) const {
    const ByteView bytes = result(what);
    const std::size_t wanted = size() - static_cast<std::size_t>(bytes.data() - raw_->buffer);
    if (bytes.size() != wanted) usb_.fail(what, fmt::format("only {} of {} bytes went across", bytes.size(), wanted));
    return bytes;
}

void Transfer::cancel() noexcept {
    if (in_flight_) libusb_cancel_transfer(raw_);
    // No deadline, since the buffer is not ours until then. The kernel ends a transfer without the device's help.
    while (in_flight_) usb_.handle_events(1s);
}

Usb::Usb(Stick stick)
    : stick_(std::move(stick)),
      context_(nullptr, libusb_exit),
      handle_(nullptr, libusb_close),
      control_(*this, Endpoint::Control) {
    // Even opening the node would wake a suspended stick.
    if (stick_.claimed()) throw held(stick_);
    open();
    claim();
}

Usb::~Usb() {
    cancel_all();
    if (claimed_) libusb_release_interface(handle_.get(), interface_number);
}

void Usb::open() {
    libusb_context* context = nullptr;
    if (const int code = libusb_init(&context); code < 0) throw cannot_open(stick_, code);
    context_.reset(context);

    libusb_device** devices = nullptr;
    const ssize_t count = libusb_get_device_list(context, &devices);
    if (count < 0) throw cannot_open(stick_, static_cast<int>(count));

    libusb_device_handle* handle = nullptr;
    int code = LIBUSB_ERROR_NOT_FOUND;
    for (libusb_device* device : std::span(devices, static_cast<std::size_t>(count))) {
        const UsbAddress address{libusb_get_bus_number(device), libusb_get_device_address(device)};
        if (address == stick_.address && !handle) code = libusb_open(device, &handle);
    }
    libusb_free_device_list(devices, 1);
    if (code < 0) throw cannot_open(stick_, code);
    handle_.reset(handle);
}

void Usb::claim() {
    const int code = libusb_claim_interface(handle_.get(), interface_number);
    if (code == LIBUSB_ERROR_BUSY) throw held(stick_);
    if (code == LIBUSB_ERROR_NO_DEVICE) throw unplugged(stick_);
    if (code < 0) throw cannot_open(stick_, code);
    claimed_ = true;
}

void Usb::submit(Transfer& transfer, const hal::Deadline& deadline) {
    // The kernel would quietly claim the interface again for the transfer.
    if (!claimed_) throw hal::fault(Cause::Unplugged, "the claim on " + stick_.location() + " has been lost");
    transfer.raw_->dev_handle = handle_.get();
    // So that nothing can throw between submitting a transfer and recording it.
    in_flight_.reserve(in_flight_.size() + 1);

    int code = 0;
    // All programs share usbfs_memory_mb, 16 MiB by default, and nothing tells us when another gives some back.
    while ((code = libusb_submit_transfer(transfer.raw_)) == LIBUSB_ERROR_NO_MEM) {
        deadline.check("memory for a USB transfer (see the kernel's usbcore.usbfs_memory_mb)");
        handle_events(1ms);
    }
    if (code < 0) fail("starting a transfer", libusb_strerror(code));
    transfer.in_flight_ = true;
    in_flight_.push_back(&transfer);
}

void Usb::control_in(ControlRequest request, MutableByteView reply, std::string_view what,
                     const hal::Deadline& deadline) {
    std::ranges::copy(control(request, reply.size(), {}, what, deadline), reply.begin());
}

void Usb::control_out(ControlRequest request, ByteView data, std::string_view what, const hal::Deadline& deadline) {
    control(request, data.size(), data, what, deadline);
}

ByteView Usb::control(ControlRequest request, std::size_t size, ByteView data, std::string_view what,
                      const hal::Deadline& deadline) {
    deadline.check(what);
    control_buffer_.assign(LIBUSB_CONTROL_SETUP_SIZE + size, 0);
    libusb_fill_control_setup(control_buffer_.data(), request.type, request.request, request.value, request.index,
                              static_cast<std::uint16_t>(size));
    std::ranges::copy(data, control_buffer_.begin() + LIBUSB_CONTROL_SETUP_SIZE);

    const hal::Deadline soon = deadline.at_most(control_patience);
    control_.start_read(control_buffer_, soon);
    if (!await([&] { return !control_.in_flight(); }, soon)) {
        control_.cancel();
        soon.check(fmt::format("an answer to {}", what));
    }
    return control_.whole_result(what);
}

void Usb::handle_events(Duration patience) noexcept {
    const auto micros = std::chrono::ceil<std::chrono::microseconds>(std::max(patience, Duration::zero())).count();
    timeval timeout{.tv_sec = static_cast<time_t>(micros / 1'000'000),
                    .tv_usec = static_cast<suseconds_t>(micros % 1'000'000)};
    // A failure here shows as a transfer that fails or never ends.
    libusb_handle_events_timeout_completed(context_.get(), &timeout, nullptr);
}

void Usb::collect() { handle_events(0s); }

void Usb::await_any(const hal::Deadline& deadline) {
    if (std::exchange(some_ended_, false)) return;
    const std::stop_callback wake(deadline.token(), [this] { libusb_interrupt_event_handler(context_.get()); });
    handle_events(deadline.at() - now());
    some_ended_ = false;
}

void Usb::cancel_all() noexcept {
    // Newest first, or the device would get a later piece in place of the one that was cancelled.
    for (const int direction : {LIBUSB_ENDPOINT_OUT, LIBUSB_ENDPOINT_IN}) {
        std::for_each(in_flight_.rbegin(), in_flight_.rend(), [&](const Transfer* transfer) {
            libusb_transfer* raw = transfer->raw_;
            if ((raw->endpoint & LIBUSB_ENDPOINT_DIR_MASK) == direction) libusb_cancel_transfer(raw);
        });
    }
    while (!in_flight_.empty()) handle_events(1s);
}

bool Usb::reset() {
    cancel_all();
    if (!claimed_) return false;
    // New firmware taking over is reported as an error, so the kind of error says nothing.
    claimed_ = libusb_reset_device(handle_.get()) == 0;
    return claimed_;
}

void Usb::confirm_claim() {
    cancel_all();

    // A reset by another program silently takes our claim away, and sysfs shows that there is a claim but not whose.
    // Letting go tells: it fails unless the claim was ours.
    const auto before = look_again(stick_);
    const int released = libusb_release_interface(handle_.get(), interface_number);
    claimed_ = false;
    const auto after = look_again(stick_);
    if (released == LIBUSB_ERROR_NO_DEVICE || !before || !after) throw unplugged(stick_);
    if (released < 0 || !before->claimed()) {
        throw hal::fault(Cause::ForeignReset, fmt::format("another program reset {}{}", stick_.location(),
                                                          after->claimed() ? ", and now holds it" : ""));
    }
    if (after->claimed()) throw held(stick_);
    claim();
}

void Usb::fail(std::string_view what, std::string_view how) {
    confirm_claim();
    throw hal::fault(Cause::Transfer, fmt::format("{}: {}", what, how));
}

}  // namespace tpud::coral
