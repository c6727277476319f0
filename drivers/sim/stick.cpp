#include "drivers/sim/stick.hpp"

#include "lib/base/error.hpp"
#include "lib/base/text.hpp"

namespace tpud::sim {

void Stick::inject(const hal::Injection& injection) {
    constexpr double overheated_celsius = 101;
    const std::optional<Fault> fault = from_name<Fault>(injection.fault);
    if (!fault) {
        fail(Status::InvalidArgument, "no fault is called {}; there are {}", quote(injection.fault),
             join(enum_names<Fault>));
    }
    if (injection.celsius && fault != Fault::Overheat)
        fail(Status::InvalidArgument, "only overheat takes a temperature");

    const std::lock_guard lock(mutex);
    switch (*fault) {
    case Fault::FailInitialize: starts_to_fail = injection.count; break;
    case Fault::FailShutdown: stops_to_fail = injection.count; break;
    case Fault::Hang: runs_to_hang = injection.count; break;
    case Fault::Wedge: wedged = true; break;
    case Fault::Overheat: forced_celsius = injection.celsius.value_or(overheated_celsius); break;
    case Fault::BadSensor: sensor_dead = true; break;
    case Fault::External:
        claimed_by_other = true;
        claimed_by_tpud = false;
        break;
    case Fault::Unplug:
    case Fault::Replug:
        plugged_in = fault == Fault::Replug;
        has_firmware = claimed_by_tpud = claimed_by_other = wedged = false;
        celsius = idle_celsius;
        enumerate_again();
        break;
    case Fault::Clear:
        // A wedge stays, as it does on a real stick.
        starts_to_fail = stops_to_fail = runs_to_hang = 0;
        sensor_dead = claimed_by_other = false;
        forced_celsius.reset();
        break;
    }
    disturbed.notify_all();
}

void Stick::enumerate_again() { enumeration = hal::Enumeration{static_cast<std::uint64_t>(enumeration) + 1}; }

}  // namespace tpud::sim
