#pragma once

#include "hal/driver.hpp"
#include "hal/policy.hpp"

/// The sequences of hardware steps that start, recover and stop a device. They run on its worker.
namespace tpud::hal {

/// How the device was left.
enum class Condition {
    /// Not claimed.
    Released,
    /// Open and in good order.
    Open,
    /// Perhaps with transfers under way, perhaps not answering.
    Suspect,
};

enum class PortReset { Never, IfNeeded, First };

struct StartPlan {
    Condition condition;
    Clock clock;
    PortReset port_reset;
};

struct StartReport {
    Reading reading;
    bool port_was_reset = false;
};

/// Leaves the device open at the plan's clock, or throws and leaves it released. `report` holds in both cases.
///
/// It does the least that works, because each deeper remedy has been seen to make some sticks worse: open; then
/// settle and open again; then a port reset, and that only while the device still answers.
void start(Hardware& hardware, StartPlan plan, const Policy& policy, const Deadline& deadline, StartReport& report);

/// Leaves the device released, whether or not it stopped in good order.
void stop(Hardware& hardware, Condition condition, const Policy& policy, const Deadline& deadline);

}  // namespace tpud::hal
