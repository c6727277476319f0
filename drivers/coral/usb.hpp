#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "hal/deadline.hpp"
#include "lib/base/bytes.hpp"
#include "lib/base/error.hpp"
#include "lib/coral/sysfs.hpp"

struct libusb_context;
struct libusb_device_handle;
struct libusb_transfer;

namespace tpud::coral {

enum class Endpoint : std::uint8_t { Control = 0x00, Send = 0x01, Output = 0x81, Events = 0x82, Notices = 0x83 };

/// The setup packet of a control transfer, but for its length.
struct ControlRequest {
    std::uint8_t type;
    std::uint8_t request;
    std::uint16_t value = 0;
    std::uint16_t index = 0;
};

/// Why this process could not open the stick's device node, if it could not. Causes no traffic.
std::optional<Error> node_fault(const Stick& stick);

class Usb;

/// One reusable asynchronous transfer. It borrows its buffer, and its destructor does not return until libusb and the
/// kernel have let go of that, so declare a buffer before the transfer that uses it.
class Transfer {
public:
    Transfer(Usb& usb, Endpoint endpoint);
    ~Transfer();
    Transfer(const Transfer&) = delete;
    Transfer& operator=(const Transfer&) = delete;

    /// These wait only if the kernel's allowance of memory for USB transfers is used up.
    void start_read(MutableByteView buffer, const hal::Deadline& deadline);
    void start_write(ByteView bytes, const hal::Deadline& deadline);

    bool in_flight() const { return in_flight_; }
    /// The size that it was started with.
    std::size_t size() const;
    /// How many bytes it moved before it ended, in whatever way.
    std::size_t moved() const;

    /// What a transfer that has ended moved. Throws if it failed.
    ByteView result(std::string_view what) const;
    /// The same, but moving less than was asked for is a failure too.
    ByteView whole_result(std::string_view what) const;

    /// Returns once it has ended.
    void cancel() noexcept;

private:
    friend class Usb;

    Usb& usb_;
    libusb_transfer* raw_;
    bool in_flight_ = false;
};

/// A claim on one enumeration of a stick, through libusb. Bound to one thread, which handles libusb's events only
/// while it waits here: in between, finished transfers stay with the kernel.
class Usb {
public:
    /// Opens and claims the stick, which causes no traffic.
    explicit Usb(Stick stick);
    ~Usb();
    Usb(const Usb&) = delete;
    Usb& operator=(const Usb&) = delete;

    const Stick& stick() const { return stick_; }

    /// False once the stick has gone, or another program has reset or taken it.
    bool claimed() const { return claimed_; }

    /// A control transfer of exactly these bytes, with a short deadline of its own.
    void control_in(ControlRequest request, MutableByteView reply, std::string_view what,
                    const hal::Deadline& deadline);
    void control_out(ControlRequest request, ByteView data, std::string_view what, const hal::Deadline& deadline);

    /// Takes note of the transfers that have ended, without waiting.
    void collect();

    /// Waits until some transfer ends or the deadline passes. It does not wait if one has ended since the last call:
    /// starting or cancelling a transfer can take note of others.
    void await_any(const hal::Deadline& deadline);

    /// False if the deadline passed first.
    bool await(std::predicate auto done, const hal::Deadline& deadline) {
        while (!done() && !deadline.passed()) await_any(deadline);
        return done();
    }

    /// Ends every transfer. The outgoing ones go first, since sending to a stick that nobody reads from can wedge it.
    void cancel_all() noexcept;

    /// Resets the port. False if that ended this enumeration, and the claim with it.
    bool reset();

    /// Ends every transfer, and throws if the stick has gone or is no longer ours. It causes no traffic.
    void confirm_claim();

private:
    friend class Transfer;

    void open();
    void claim();
    /// Throws for a transfer that went wrong: a loss of the claim if that is why, and otherwise `how`.
    [[noreturn]] void fail(std::string_view what, std::string_view how);
    void submit(Transfer& transfer, const hal::Deadline& deadline);
    void handle_events(Duration patience) noexcept;
    ByteView control(ControlRequest request, std::size_t size, ByteView data, std::string_view what,
                     const hal::Deadline& deadline);

    Stick stick_;
    /// One for each claim: no stick waits for another's events, and the device list is fresh even without udev.
    std::unique_ptr<libusb_context, void (*)(libusb_context*)> context_;
    std::unique_ptr<libusb_device_handle, void (*)(libusb_device_handle*)> handle_;
    bool claimed_ = false;
    /// Oldest first.
    std::vector<Transfer*> in_flight_;
    bool some_ended_ = false;
    Bytes control_buffer_;
    Transfer control_;
};

}  // namespace tpud::coral
