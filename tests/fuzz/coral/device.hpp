#pragma once

#include <deque>
#include <map>
#include <optional>

#include "lib/model/script.hpp"

namespace tpud::fuzz {

/// Three blocks, the last of them short.
inline const Bytes firmware_image(600, 0x5a);

/// Just enough of a stick to satisfy the driver, and quick: it has no judgement, which is left to tests/emulator.
struct Device {
    bool bootloader = true;
    /// What it has to say on each endpoint.
    std::deque<Bytes> outputs;
    std::deque<Bytes> events;
    std::deque<Bytes> notices;
    /// Registers that keep one value, by address.
    std::map<std::uint32_t, std::uint32_t> jammed;

    /// A control transfer: its setup packet, then its data.
    void control(MutableByteView transfer);
    static std::uint32_t register_in(ByteView transfer);

    /// Says whether the stick enumerates anew, as it does to start its firmware.
    bool reset();

    /// Stands for the chip's reading of its instructions. The script must stay until the next call.
    void expect(std::span<const model::Step> script);
    /// Bytes from the host.
    void take(std::size_t bytes);
    bool has_finished() const { return script_.empty() && taken_ == 0; }

    void raise_event(std::uint8_t tag);
    /// No two stretches are alike, so a stale or shifted result shows.
    void produce(std::size_t bytes);

private:
    void boot_request(std::uint8_t request, MutableByteView data);
    void write_register(std::uint32_t address, std::uint64_t value);

    std::map<std::uint32_t, std::uint64_t> registers_;
    Bytes downloaded_;
    bool downloading_ = false;

    std::span<const model::Step> script_;
    std::size_t taken_ = 0;
    std::uint32_t stretches_ = 0;
};

}  // namespace tpud::fuzz
