#pragma once

#include "tests/emulator/device/core.hpp"
#include "tests/emulator/device/registers.hpp"

namespace tpud::emulator {

/// What a stick runs after its bootloader: register access on the control endpoint, and the core on the others.
class Firmware {
public:
    Firmware(const Conditions& conditions, Registers registers_at_start, Core idle_core);

    /// Serves a class or vendor request, and returns the reply.
    Bytes serve(const Setup& setup, ByteView data);
    /// Moves the bytes of a bulk or interrupt transfer, and adds to its trace line. Nothing means "not yet".
    std::optional<Outcome> exchange(Transfer& transfer, std::size_t packet_size, Fields& about);

    void port_reset();
    void raise(Notice notice);
    /// Whether the host has asked that the next port reset lead back to the bootloader.
    bool detaching() const { return detaching_; }

    Registers registers;
    Core core;

private:
    std::optional<Outcome> fill(Transfer& transfer, std::deque<Burst>& bursts, std::size_t packet_size, Fields& about);
    std::size_t next_piece();

    const Conditions& conditions_;
    std::deque<Burst> notices_;
    std::size_t pieces_ = 0;
    bool detaching_ = false;
};

/// The register that a vendor request is about.
constexpr std::uint32_t register_address(const Setup& setup) { return std::uint32_t{setup.index} << 16 | setup.value; }

}  // namespace tpud::emulator
