#pragma once

#include <condition_variable>
#include <mutex>

#include "hal/driver.hpp"

namespace tpud::sim {

enum class Fault { FailInitialize, FailShutdown, Hang, Wedge, Unplug, Replug, Overheat, BadSensor, External, Clear };

constexpr auto names_of(Fault) {
    return names("fail_initialize", "fail_shutdown", "hang", "wedge", "unplug", "replug", "overheat", "bad_sensor",
                 "external", "clear");
}

/// The simulated device itself, as opposed to tpud's hold on it. The loop and the device's worker share it.
struct Stick {
    static constexpr double idle_celsius = 40;

    /// Guards all the rest.
    std::mutex mutex;
    /// Wakes a step that is waiting, when a fault is injected.
    std::condition_variable_any disturbed;

    bool plugged_in = true;
    hal::Enumeration enumeration{1};
    bool has_firmware = false;
    bool claimed_by_tpud = false;
    bool claimed_by_other = false;

    bool wedged = false;
    bool sensor_dead = false;
    int starts_to_fail = 0;
    int stops_to_fail = 0;
    int runs_to_hang = 0;

    double celsius = idle_celsius;
    std::optional<double> forced_celsius;

    void inject(const hal::Injection& injection);
    void enumerate_again();
};

}  // namespace tpud::sim
