#include "hal/procedures.hpp"

#include "hal/fault.hpp"

namespace tpud::hal {
namespace {

constexpr int most_attempts = 6;
constexpr Duration first_pause = 50ms;

bool device_misbehaved(Cause cause) { return cause == Cause::Transfer || cause == Cause::Stalled; }

/// One request can be lost. Two in a row mean that the firmware has stopped.
void prove_alive(Hardware& hardware, const Policy& policy, const Deadline& deadline) {
    for (int request = 0; request < 2; ++request) {
        deadline.check("the device to start");
        try {
            hardware.settle(deadline.at_most(policy.probe));
            return;
        } catch (const Error& error) {
            if (cause_of(error) != Cause::Stalled) throw;
        }
    }
    throw fault(Cause::Wedged, "the device has stopped answering, and a reset could knock it off the bus");
}

void attempt_start(Hardware& hardware, const StartPlan& plan, const Policy& policy, const Deadline& deadline,
                   StartReport& report) {
    if (plan.condition == Condition::Open) hardware.close(deadline);
    const bool reset = plan.port_reset == PortReset::First && !report.port_was_reset;
    if (plan.condition == Condition::Suspect || reset) prove_alive(hardware, policy, deadline);
    if (reset) {
        report.port_was_reset = true;
        hardware.reset_port(deadline);
    }
    hardware.release();
    hardware.open(plan.clock, deadline);
    report.reading = hardware.probe(deadline.at_most(policy.probe));
}

struct ReleaseUnlessKept {
    Hardware& hardware;
    bool keep = false;

    ~ReleaseUnlessKept() {
        if (!keep) hardware.release();
    }
};

}  // namespace

void start(Hardware& hardware, StartPlan plan, const Policy& policy, const Deadline& deadline, StartReport& report) {
    ReleaseUnlessKept claim{hardware};
    for (int attempt = 1; !claim.keep; ++attempt) {
        try {
            attempt_start(hardware, plan, policy, deadline, report);
            claim.keep = true;
        } catch (const Error& error) {
            const Cause cause = cause_of(error);
            const bool worth_retrying = device_misbehaved(cause) || cannot_open_node(cause);
            if (!worth_retrying || attempt == most_attempts || deadline.passed()) throw;

            plan.condition = device_misbehaved(cause) ? Condition::Suspect : Condition::Released;
            if (device_misbehaved(cause) && attempt > 1 && plan.port_reset == PortReset::IfNeeded) {
                plan.port_reset = PortReset::First;
            }
            deadline.sleep(first_pause * ((1 << attempt) / 2 - 1), "the device to start");
        }
    }
}

void stop(Hardware& hardware, Condition condition, const Policy& policy, const Deadline& deadline) {
    const ReleaseUnlessKept claim{hardware};
    if (condition == Condition::Suspect) prove_alive(hardware, policy, deadline);
    hardware.close(deadline);
}

}  // namespace tpud::hal
