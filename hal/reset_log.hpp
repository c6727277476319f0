#pragma once

#include <array>
#include <cstdint>
#include <deque>

#include "lib/base/enum_names.hpp"
#include "lib/base/time.hpp"

namespace tpud::hal {

/// Why a device in service had to start afresh.
enum class ResetReason { Requested, Stalled, Fault, Replugged, Foreign };

constexpr auto names_of(ResetReason) { return names("requested", "stalled", "fault", "replugged", "foreign"); }

/// A device's resets: how many, whether they are too many, and how long to wait before the next.
class ResetLog {
public:
    static constexpr std::size_t flapping_resets = 5;
    static constexpr Duration flapping_window = 10min;

    void record(ResetReason reason, Instant when);
    std::uint64_t count(ResetReason reason) const { return counts_.at(static_cast<std::size_t>(reason)); }
    bool flapping(Instant when) const;

    /// Counts a fault, and returns how long to wait before recovering from it.
    Duration strike(Instant when);
    /// The device has done real work, so the next fault is a first one again.
    void forgive() { strikes_ = 0; }
    /// The last recovery did not hold.
    bool relapsed() const { return strikes_ > 1; }

private:
    std::array<std::uint64_t, enum_names<ResetReason>.size()> counts_{};
    std::deque<Instant> latest_;
    int strikes_ = 0;
    Instant last_strike_;
};

}  // namespace tpud::hal
