#pragma once

#include <vector>

#include "hal/driver.hpp"
#include "hal/reset_log.hpp"
#include "hal/thermal_guard.hpp"
#include "lib/runtime/worker.hpp"

namespace tpud::hal {

/// All that is known of a device. Reading it never touches the hardware.
struct DeviceStatus {
    State state = State::Missing;
    /// tpud has been told to use the device, and keeps bringing it back to `ready`.
    bool adopted = false;
    /// Empty while the device is missing.
    std::optional<Sighting> sighting;

    Clock chosen_clock = Clock::High;
    /// Set while the device is open. It is below the chosen one when the device is hot.
    std::optional<Clock> running_clock;
    std::optional<double> celsius;
    ThermalGuard thermal;
    /// The share of the last telemetry interval that it spent on work.
    std::optional<double> load;
    Duration busy{};
    std::uint64_t inferences = 0;
    std::uint64_t uploads = 0;

    /// Why it is failed or recovering.
    Failure fault;
    std::uint64_t faults = 0;
    ResetLog resets;
};

std::vector<Concern> concerns_of(const DeviceStatus& status);
Health health_of(const std::vector<Concern>& concerns);

}  // namespace tpud::hal
