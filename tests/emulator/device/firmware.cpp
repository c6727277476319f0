#include "tests/emulator/device/firmware.hpp"

#include <algorithm>

#include "tests/emulator/device/bootloader.hpp"

namespace tpud::emulator {

Firmware::Firmware(const Conditions& conditions, Registers registers_at_start, Core idle_core)
    : registers(std::move(registers_at_start)), core(std::move(idle_core)), conditions_(conditions) {}

Bytes Firmware::serve(const Setup& setup, ByteView data) {
    if (setup.kind() == Setup::Kind::Class) {
        rule(static_cast<DfuRequest>(setup.request) == DfuRequest::Detach && !setup.is_in(),
             "DFU request {} came while the firmware was running", setup.request);
        detaching_ = true;
        return {};
    }
    rule((setup.request_type & 0x7f) == 0x40 && setup.request <= 1 && setup.length == (setup.request == 0 ? 8 : 4),
         "request {} of type {:#04x} and length {} is not a register access", setup.request, setup.request_type,
         setup.length);
    const std::uint32_t address = register_address(setup);
    if (setup.is_in()) return to_little_endian(registers.read(address, setup.length), setup.length);
    registers.write(address, setup.length, from_little_endian(data));
    if (registers.asleep()) core.stop();
    return {};
}

std::optional<Outcome> Firmware::exchange(Transfer& transfer, std::size_t packet_size, Fields& about) {
    switch (transfer.endpoint) {
    case endpoint::outputs: return fill(transfer, core.outputs, packet_size, about);
    case endpoint::events: return fill(transfer, core.events, packet_size, about);
    case endpoint::notices: return fill(transfer, notices_, packet_size, about);
    default:
        rule(transfer.endpoint == endpoint::payloads, "endpoint {:#04x} needs the multi-endpoint firmware",
             transfer.endpoint);
        registers.require_started();
        if (!core.accepting()) return std::nullopt;
        about = core.take(transfer.data);
        return Outcome::Done;
    }
}

// As on the bus, a read ends when it is full or gets a short packet, and overflows when a packet does not fit.
std::optional<Outcome> Firmware::fill(Transfer& transfer, std::deque<Burst>& bursts, std::size_t packet_size,
                                      Fields& about) {
    const bool is_output = transfer.endpoint == endpoint::outputs;
    while (!bursts.empty()) {
        Burst& burst = bursts.front();
        if (transfer.data.empty()) {
            about = burst.about;
            if (is_output) about.emplace_back("offset", burst.offset + burst.sent);
        }
        const std::size_t packet = std::min(burst.bytes.size() - burst.sent, is_output ? next_piece() : packet_size);
        const std::size_t taken = std::min(packet, transfer.room - transfer.data.size());
        const std::uint8_t* first = burst.bytes.data() + burst.sent;
        transfer.data.insert(transfer.data.end(), first, first + taken);
        burst.sent += packet;
        if (burst.sent == burst.bytes.size()) bursts.pop_front();

        if (taken < packet) return Outcome::Overflow;
        if (packet < packet_size || transfer.data.size() == transfer.room) return Outcome::Done;
    }
    return std::nullopt;
}

std::size_t Firmware::next_piece() {
    constexpr std::array<std::size_t, 7> uneven{40, 1024, 1024, 8, 1016, 1024, 136};
    const std::size_t whole = registers.output_piece();
    return conditions_.short_reads ? std::min(whole, uneven.at(pieces_++ % uneven.size())) : whole;
}

void Firmware::port_reset() {
    registers.port_reset();
    core.stop();
    core.outputs.clear();
    core.events.clear();
    notices_.clear();
}

void Firmware::raise(Notice notice) {
    registers.raise(notice);
    notices_.push_back({to_little_endian(1U << static_cast<unsigned>(notice), 4)});
    if (notice == Notice::Fatal) core.stall();
}

}  // namespace tpud::emulator
