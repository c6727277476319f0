#include "tests/emulator/rigs/usbfs_handle.hpp"

#include <linux/usb/ch9.h>
#include <linux/usbdevice_fs.h>

#include <algorithm>
#include <cstring>

#include "tests/emulator/rigs/preload.hpp"

namespace tpud::emulator {
namespace {

constexpr std::size_t setup_size = 8;
/// The default of usbcore.usbfs_memory_mb, and roughly what Linux adds to each transfer for its own records.
constexpr std::size_t memory_limit = 16 * MiB;
constexpr std::size_t urb_overhead = 320;

template <typename T>
T& view(const UMockdevIoctlData& data) {
    return *reinterpret_cast<T*>(data.data);
}

/// Copies in what a pointer within `data` points to. Null if the client has died, or the pointer is null.
Ref<UMockdevIoctlData> follow(UMockdevIoctlData& data, std::size_t offset, std::size_t size) {
    return Ref<UMockdevIoctlData>(umockdev_ioctl_data_resolve(&data, offset, size, nullptr));
}

void answer(UMockdevIoctlClient* client, long result) {
    umockdev_ioctl_client_complete(client, std::max(result, -1L), result < 0 ? static_cast<int>(-result) : 0);
}

int urb_status_of(Outcome outcome) {
    constexpr std::array errors{0, EPIPE, EOVERFLOW, EPROTO, ENOENT, ESHUTDOWN};
    return -errors.at(static_cast<std::size_t>(outcome));
}

std::size_t memory_for(const UMockdevIoctlData& urb) { return view<usbdevfs_urb>(urb).buffer_length + urb_overhead; }

MutableByteView bytes_in(const Ref<UMockdevIoctlData>& buffer) {
    return buffer ? MutableByteView(buffer->data, buffer->data_len) : MutableByteView();
}

Setup read_setup(ByteView bytes) {
    const auto word = [&](std::size_t at) {
        return static_cast<std::uint16_t>(from_little_endian(bytes.subspan(at, 2)));
    };
    return {bytes[0], bytes[1], word(2), word(4), word(6)};
}

void load(Transfer& transfer, ByteView buffer) {
    transfer.room = buffer.size();
    if (!transfer.is_in()) transfer.data.assign(buffer.begin(), buffer.end());
}

}  // namespace

UsbfsHandle::UsbfsHandle(Lab& lab, UMockdevIoctlClient* client, UsbfsPort* port, std::size_t& memory_in_use)
    : lab_(lab), client_(client), port_(port), memory_in_use_(memory_in_use) {
    if (port_) port_->open(*this);
}

UsbfsHandle::~UsbfsHandle() { close(); }

void UsbfsHandle::close() {
    if (port_) std::exchange(port_, nullptr)->close(*this);
    for (const Urb& urb : std::exchange(finished_, {})) memory_in_use_ -= memory_for(*urb.argument.block);
}

void UsbfsHandle::serve_read() {
    const auto held = lab_.lock();
    if (!port_) return answer(client_, -ENODEV);
    const Bytes all = port_->stick().descriptors().cached();
    const UMockdevIoctlData& buffer = *umockdev_ioctl_client_get_arg(client_);
    const ByteView rest = ByteView(all).subspan(std::min(read_offset_, all.size()));
    const std::size_t size = std::min<std::size_t>(rest.size(), buffer.data_len);
    std::ranges::copy(rest.first(size), buffer.data);
    read_offset_ += size;
    answer(client_, static_cast<long>(size));
}

void UsbfsHandle::serve_ioctl() {
    // The kernel reads only 32 bits of the request, and some C libraries sign-extend it.
    const unsigned long request = static_cast<std::uint32_t>(umockdev_ioctl_client_get_request(client_));
    std::optional<Argument> argument = fetch(request);
    const auto held = lab_.lock();
    if (!argument) return answer(client_, -EFAULT);
    if (request == USBDEVFS_CONTROL && port_) return start_blocking_control(std::move(*argument));
    answer(client_, dispatch(request, std::move(*argument)));
}

std::optional<UsbfsHandle::Argument> UsbfsHandle::fetch(unsigned long request) const {
    Argument argument;
    if (_IOC_TYPE(request) != 'U' || _IOC_SIZE(request) == 0) return argument;
    argument.block = follow(*umockdev_ioctl_client_get_arg(client_), 0, _IOC_SIZE(request));
    if (!argument.block) return std::nullopt;

    long size = 0;
    std::size_t offset = 0;
    if (request == USBDEVFS_SUBMITURB) {
        size = view<usbdevfs_urb>(*argument.block).buffer_length;
        offset = offsetof(usbdevfs_urb, buffer);
    } else if (request == USBDEVFS_CONTROL) {
        size = view<usbdevfs_ctrltransfer>(*argument.block).wLength;
        offset = offsetof(usbdevfs_ctrltransfer, data);
    }
    if (size > 0) argument.buffer = follow(*argument.block, offset, size);
    if (size != 0 && !argument.buffer) return std::nullopt;
    return argument;
}

long UsbfsHandle::dispatch(unsigned long request, Argument argument) {
    const auto word = view<unsigned long>(*umockdev_ioctl_client_get_arg(client_));
    UMockdevIoctlData* block = argument.block.get();
    switch (request) {
    case USBDEVFS_REAPURBNDELAY: return reap(*block);
    case preload::seek_request: return static_cast<long>(read_offset_ = word);
    case preload::close_request: close(); return 0;
    default: break;
    }
    if (!port_) return -ENODEV;

    Stick& stick = port_->stick();
    switch (request) {
    case USBDEVFS_SUBMITURB: return submit(std::move(argument));
    case USBDEVFS_DISCARDURB: return discard(word);
    case USBDEVFS_CLAIMINTERFACE:
    case USBDEVFS_DISCONNECT_CLAIM:
    case USBDEVFS_SETINTERFACE: return claim(view<unsigned>(*block));
    case USBDEVFS_RELEASEINTERFACE: return view<unsigned>(*block) == 0 ? -port_->release(*this) : -ENOENT;
    case USBDEVFS_SETCONFIGURATION: return port_->claimed() ? -EBUSY : 0;
    case USBDEVFS_RESET: return -port_->reset();
    case USBDEVFS_GET_SPEED: return stick.speed() == Speed::Super ? USB_SPEED_SUPER : USB_SPEED_HIGH;
    case USBDEVFS_CONNECTINFO: view<usbdevfs_connectinfo>(*block) = {port_->address().number, 0}; return 0;
    case USBDEVFS_CLEAR_HALT:
        if (const long error = claim(0)) return error;
        stick.clear_halt(static_cast<std::uint8_t>(view<unsigned>(*block)));
        return 0;
    case USBDEVFS_GETDRIVER:
        if (!port_->claimed()) return -ENODATA;
        view<usbdevfs_getdriver>(*block) = {0, "usbfs"};
        return 0;
    case USBDEVFS_GET_CAPABILITIES:
        view<std::uint32_t>(*block) = USBDEVFS_CAP_ZERO_PACKET | USBDEVFS_CAP_BULK_CONTINUATION |
                                      USBDEVFS_CAP_NO_PACKET_SIZE_LIM | USBDEVFS_CAP_BULK_SCATTER_GATHER |
                                      USBDEVFS_CAP_REAP_AFTER_DISCONNECT;
        return 0;
    default: return -ENOTTY;
    }
}

long UsbfsHandle::claim(unsigned interface) { return interface == 0 ? -port_->claim(*this) : -ENOENT; }

// Linux claims the interface for a program that uses it without asking. Vendor requests need no claim.
long UsbfsHandle::admit(const Transfer& transfer) {
    if (transfer.endpoint == endpoint::control) {
        const Setup& setup = transfer.setup;
        return setup.kind() != Setup::Kind::Vendor && setup.to_interface() ? claim(setup.index & 0xff) : 0;
    }
    const auto endpoints = port_->stick().descriptors().endpoints;
    return std::ranges::count(endpoints, transfer.endpoint, &EndpointInfo::address) == 0 ? -ENOENT : claim(0);
}

long UsbfsHandle::submit(Argument argument) {
    const auto& urb = view<usbdevfs_urb>(*argument.block);
    Transfer transfer{.id = port_->next_id(), .endpoint = urb.endpoint};
    ByteView buffer = bytes_in(argument.buffer);
    if (urb.type == USBDEVFS_URB_TYPE_CONTROL) {
        if (buffer.size() < setup_size) return -EINVAL;
        transfer.endpoint = endpoint::control;
        transfer.setup = read_setup(buffer);
        if (buffer.size() < setup_size + transfer.setup.length) return -EINVAL;
        buffer = buffer.subspan(setup_size, transfer.setup.length);
    }
    if (const long error = admit(transfer)) return error;
    if (memory_in_use_ + memory_for(*argument.block) > memory_limit) return -ENOMEM;
    memory_in_use_ += memory_for(*argument.block);

    load(transfer, buffer);
    pending_[transfer.id] = std::move(argument);
    port_->submit(*this, std::move(transfer));
    return 0;
}

long UsbfsHandle::discard(unsigned long address) {
    const auto found =
        std::ranges::find(pending_, address, [](const auto& urb) { return urb.second.block->client_addr; });
    if (found == pending_.end()) return -EINVAL;
    port_->stick().cancel(found->first);
    return 0;
}

void UsbfsHandle::finish(Transfer transfer, Outcome outcome) {
    if (!blocked_ || blocked_->id != transfer.id) {
        finished_.push_back({std::move(pending_.extract(transfer.id).mapped()), std::move(transfer), outcome});
        return;
    }
    const BlockedCall call = *std::exchange(blocked_, std::nullopt);
    std::ranges::copy(transfer.data, bytes_in(call.buffer).begin());
    if (outcome == Outcome::Cancelled) return answer(call.client.get(), -ETIMEDOUT);
    answer(call.client.get(),
           outcome == Outcome::Done ? static_cast<long>(transfer.data.size()) : urb_status_of(outcome));
}

// The client's copy is written only now: umockdev sends changes back on its own thread, outside the lock.
long UsbfsHandle::reap(UMockdevIoctlData& slot) {
    if (finished_.empty()) return port_ ? -EAGAIN : -ENODEV;
    const Urb done = std::move(finished_.front());
    finished_.pop_front();
    if (port_) port_->update_readiness();
    memory_in_use_ -= memory_for(*done.argument.block);

    auto& urb = view<usbdevfs_urb>(*done.argument.block);
    urb.status = urb_status_of(done.outcome);
    urb.actual_length = static_cast<int>(done.transfer.data.size());
    if (done.transfer.is_in()) {
        const std::size_t start = done.transfer.endpoint == endpoint::control ? setup_size : 0;
        std::ranges::copy(done.transfer.data, bytes_in(done.argument.buffer).subspan(start).begin());
    }
    umockdev_ioctl_data_set_ptr(&slot, 0, done.argument.block.get());
    return 0;
}

void UsbfsHandle::start_blocking_control(Argument argument) {
    const auto& call = view<usbdevfs_ctrltransfer>(*argument.block);
    Transfer transfer{.id = port_->next_id(),
                      .setup = {call.bRequestType, call.bRequest, call.wValue, call.wIndex, call.wLength}};
    if (const long error = admit(transfer)) return answer(client_, error);
    load(transfer, bytes_in(argument.buffer));
    if (call.timeout != 0) {
        lab_.after(call.timeout * 1ms, [&stick = port_->stick(), id = transfer.id] { stick.cancel(id); });
    }
    blocked_ = {Ref<UMockdevIoctlClient>(g_object_ref(client_)), std::move(argument.buffer), transfer.id};
    port_->submit(*this, std::move(transfer));
}

}  // namespace tpud::emulator
