#pragma once

#include <utility>

#include "lib/base/bytes.hpp"

namespace tpud::fuzz {

/// What may go wrong at one event: a transfer that is about to end, or a call to libusb.
enum class Mishap : std::uint8_t {
    None,
    /// The transfer or the call gives an error.
    Fail,
    Shorten,
    Garble,
    /// The transfer never ends, unless it is cancelled.
    Lose,
    Delay,
    /// The register that is being used keeps one value from now on.
    Jam,
    Wedge,
    Notice,
    StrayEvent,
    StrayOutput,
    /// Transfers end one at a time, and the endpoints overtake one another; or that stops.
    Trickle,
    Unplug,
    ForeignReset,
    Count,
};

/// Reads the input as a list of mishaps: how many events pass first, which mishap, and then its details. So random
/// bytes make a stick that mostly behaves, and the driver gets far.
class Mischief {
public:
    explicit Mischief(ByteView input = {}) : rest_(input) {}

    /// Zeros follow the end.
    std::uint8_t byte() { return rest_.empty() ? 0 : std::exchange(rest_, rest_.subspan(1))[0]; }

    std::uint32_t word() {
        std::uint32_t bits = 0;
        for (int i = 0; i < 4; ++i) bits = bits << 8 | byte();
        return bits;
    }

    Mishap next() {
        if (rest_.size() < 2 || quiet_events_++ < rest_[0]) return Mishap::None;
        quiet_events_ = 0;
        byte();
        const auto mishap = static_cast<Mishap>(byte() % static_cast<int>(Mishap::Count));
        happened_ = happened_ || mishap != Mishap::None;
        return mishap;
    }

    void stop() { rest_ = {}; }
    bool happened() const { return happened_; }

private:
    ByteView rest_;
    std::size_t quiet_events_ = 0;
    bool happened_ = false;
};

}  // namespace tpud::fuzz
