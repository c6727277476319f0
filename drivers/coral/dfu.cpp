#include "drivers/coral/dfu.hpp"

#include <array>

#include "hal/fault.hpp"

namespace tpud::coral::dfu {
namespace {

constexpr std::size_t block_size = 256;

constexpr ControlRequest get_status{.type = 0xa1, .request = 3};
constexpr ControlRequest download_block(std::uint16_t number) { return {.type = 0x21, .request = 1, .value = number}; }

enum class State : std::uint8_t { Idle = 2, DownloadIdle = 5 };

struct Report {
    std::uint8_t error;
    State state;

    bool is(State expected) const { return error == 0 && state == expected; }
};

Report ask(Usb& usb, const hal::Deadline& deadline) {
    std::array<std::uint8_t, 6> reply{};
    usb.control_in(get_status, reply, "asking the bootloader for its status", deadline);
    return {.error = reply[0], .state = State{reply[4]}};
}

void send(Usb& usb, std::uint16_t number, ByteView block, State expected, const hal::Deadline& deadline) {
    usb.control_out(download_block(number), block, fmt::format("sending firmware block {}", number), deadline);
    // This bootloader is never busy, so the poll time in its status needs no honouring.
    if (const Report report = ask(usb, deadline); !report.is(expected)) {
        throw hal::fault(hal::Cause::Transfer,
                         fmt::format("the bootloader did not take firmware block {}: DFU status {}, state {}", number,
                                     report.error, static_cast<int>(report.state)));
    }
}

}  // namespace

bool is_idle(Usb& usb, const hal::Deadline& deadline) { return ask(usb, deadline).is(State::Idle); }

void download(Usb& usb, ByteView image, const hal::Deadline& deadline) {
    std::uint16_t number = 0;
    for (std::size_t at = 0; at < image.size(); at += block_size) {
        send(usb, number++, image.subspan(at, std::min(block_size, image.size() - at)), State::DownloadIdle, deadline);
    }
    send(usb, number, {}, State::Idle, deadline);
}

}  // namespace tpud::coral::dfu
