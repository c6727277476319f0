#include "hal/thermal_guard.hpp"

#include <algorithm>

namespace tpud::hal {
namespace {

constexpr std::array step_down_at{85.0, 90.0, 95.0};
constexpr double step_hysteresis = 5;
constexpr double park_at = 100;
constexpr double resume_at = 90;

int steps_reached(double celsius) {
    return static_cast<int>(std::ranges::count_if(step_down_at, [&](double trip) { return celsius >= trip; }));
}

}  // namespace

void ThermalGuard::observe(double celsius) {
    steps_ = std::clamp(steps_, steps_reached(celsius), steps_reached(celsius + step_hysteresis));
    parked_ = celsius >= (parked_ ? resume_at : park_at);
}

Clock ThermalGuard::limit(Clock chosen) const { return Clock{std::max(static_cast<int>(chosen) - steps_, 0)}; }

}  // namespace tpud::hal
