#include "hal/reset_log.hpp"

#include <algorithm>

namespace tpud::hal {

void ResetLog::record(ResetReason reason, Instant when) {
    ++counts_.at(static_cast<std::size_t>(reason));
    latest_.push_back(when);
    if (latest_.size() > flapping_resets) latest_.pop_front();
}

bool ResetLog::flapping(Instant when) const {
    return latest_.size() == flapping_resets && when - latest_.front() < flapping_window;
}

Duration ResetLog::strike(Instant when) {
    constexpr int free_strikes = 2;
    constexpr int most_strikes = 10;
    constexpr Duration first_wait = 250ms;
    constexpr Duration longest_wait = 30s;
    constexpr Duration calm = 2 * longest_wait;

    if (when - last_strike_ > calm) forgive();
    last_strike_ = when;
    strikes_ = std::min(strikes_ + 1, most_strikes);
    if (strikes_ <= free_strikes) return 0s;
    return std::min(first_wait * (1 << (strikes_ - free_strikes - 1)), longest_wait);
}

}  // namespace tpud::hal
