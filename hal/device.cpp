#include "hal/device.hpp"

#include <algorithm>
#include <utility>

#include "hal/fault.hpp"

namespace tpud::hal {
namespace {

constexpr Duration sysfs_lag = 1s;

Health severity_of(State state) {
    if (state == State::Failed) return Health::Fail;
    return state == State::Missing || state == State::Recovering ? Health::Warn : Health::Ok;
}

/// Whether what made a device fail is known to be over: a call has returned, or udev has got round to the node.
bool has_passed(const DeviceStatus& status, bool haunted) {
    const Cause cause = cause_of(*status.fault);
    if (cause == Cause::Stuck) return !haunted;
    return cannot_open_node(cause) &&
           std::ranges::count(status.sighting->concerns, name_of(cause), &Concern::reason) == 0;
}

}  // namespace

Device::Device(EventLoop& loop, Driver& driver, Setup setup)
    : loop_(loop),
      driver_(driver),
      policy_(setup.policy),
      on_notice_(std::move(setup.on_notice)),
      on_progress_(std::move(setup.on_progress)),
      status_{.adopted = setup.adopted, .chosen_clock = setup.clock},
      alarm_(loop, [this] { advance(); }),
      patience_(loop, [this] { stepper_.cancel(); }),
      stepper_(loop, driver, std::move(setup.port), std::move(setup.name), policy_.grace) {}

void Device::refresh() { advance(); }

void Device::tick() {
    const Duration interval = now() - last_tick_;
    const Duration busy = status_.busy - std::exchange(busy_at_last_tick_, status_.busy);
    last_tick_ += interval;
    if (status_.running_clock) status_.load = std::min(to_seconds(busy) / to_seconds(interval), 1.0);
    probe_due_ = status_.state == State::Ready;
    advance();
}

void Device::move_to(Port port) {
    stepper_.move_to(std::move(port));
    advance();
}

/// Each function called here returns true if it did something, after which everything is weighed again.
void Device::advance() {
    if (stepper_.backlog() == 0) status_.sighting = driver_.look(port());
    while (stepper_.backlog() == 0) {
        if (!follow_sighting() && !(requests_.empty() ? keep_up() : serve(requests_.front()))) break;
    }
    on_progress_();
}

/// Brings the state into line with what is at the port.
bool Device::follow_sighting() {
    const std::optional<Sighting>& seen = status_.sighting;
    const State state = status_.state;
    const bool same = seen && seen->enumeration == enumeration_;
    const bool ours = state != State::Off && state != State::Missing && state != State::External;

    if (ours && !same && state != State::Failed) {
        lose(fault(Cause::Unplugged, "the device was unplugged"));
        return true;
    }
    if (!ours && condition_ != Condition::Released) {
        let_go();
        return true;
    }
    if (ours && same) return false;
    if (!same) {
        status_.fault.reset();
        gone_until_ = {};
    }

    const bool held = seen && seen->claimed && !stepper_.haunted();
    free_at_ = held ? Instant::max() : std::min(free_at_, now() + policy_.hold_off);
    State next = State::Off;
    if (!seen || (same && !due(gone_until_))) {
        next = State::Missing;
    } else if (held || (status_.adopted && !due(free_at_))) {
        next = State::External;
    }
    enter(next);
    return next != state;
}

/// What a device does when nobody asks for anything.
bool Device::keep_up() {
    const State state = status_.state;
    if (state == State::Ready) {
        if (status_.thermal.must_park()) {
            park();
        } else if (status_.running_clock != status_.thermal.limit(status_.chosen_clock)) {
            start(PortReset::Never);
        } else if (probe_due_) {
            probe();
        }
    } else if (status_.adopted && (state == State::Off || state == State::Recovering) && due(retry_at_)) {
        const bool relapsed = condition_ == Condition::Suspect && status_.resets.relapsed();
        start(relapsed ? PortReset::First : PortReset::IfNeeded);
    } else if (status_.adopted && state == State::Failed && has_passed(status_, stepper_.haunted()) && due(retry_at_)) {
        start(PortReset::IfNeeded);
    }
    return stepper_.backlog() > 0;
}

/// Whether a time has come. If not, the device wakes when it has.
bool Device::due(Instant when) {
    const Instant time = now();
    if (time < when) alarm_.start(when - time + 1ms);
    return time >= when;
}

void Device::start(PortReset port_reset) {
    if (status_.state == State::Off || status_.state == State::Failed) enter(State::Initializing);
    if (stepper_.haunted() && status_.sighting->enumeration == enumeration_) {
        give_up(fault(Cause::Stuck, "an earlier call to the device has still not returned"));
        return;
    }
    const StartPlan plan{condition_, status_.thermal.limit(status_.chosen_clock), port_reset_unless_recent(port_reset)};
    const auto report = std::make_shared<StartReport>();
    parameters_.clear();
    stepper_.take(
        policy_.start,
        [plan, report, policy = policy_](Hardware& hardware, const Deadline& deadline) {
            hal::start(hardware, plan, policy, deadline, *report);
        },
        [this, plan, report](const Failure& failure) {
            // Loading firmware makes a device enumerate again.
            if (const auto seen = driver_.look(port()); seen && !(failure && is_loss(cause_of(*failure)))) {
                enumeration_ = seen->enumeration;
            }
            const bool reported = !failure || cause_of(*failure) != Cause::Stuck;
            if (reported && report->port_was_reset) next_port_reset_ = now() + policy_.between_port_resets;
            failure ? give_up(*failure) : started(plan.clock, report->reading);
            advance();
        });
    enumeration_ = status_.sighting->enumeration;
}

void Device::started(Clock clock, const Reading& reading) {
    condition_ = Condition::Open;
    status_.running_clock = clock;
    spoiled_ = std::make_shared<Failure>();
    observe(reading);
    if (status_.thermal.must_park()) {
        park();
        return;
    }
    status_.fault.reset();
    enter(State::Ready);
}

/// A start or a stop has failed, and has released the device.
void Device::give_up(const Error& error) {
    condition_ = Condition::Released;
    if (is_loss(cause_of(error))) {
        // A stick with too little power drops off the bus each time that it starts.
        retry_at_ = now() + status_.resets.strike(now());
        lose(error);
        return;
    }
    ++status_.faults;
    status_.fault = error;
    if (cause_of(error) == Cause::TooHot && status_.adopted) {
        retry_at_ = now() + policy_.cool_down;
        enter(State::Recovering);
        return;
    }
    if (cannot_open_node(cause_of(error))) retry_at_ = now() + status_.resets.strike(now());
    enter(State::Failed);
}

/// Only an open device has a temperature, so a parked one is started now and then to see whether it has cooled.
void Device::park() {
    status_.fault = fault(Cause::TooHot, "the device reached 100 °C, and is parked until it is below 90 °C");
    retry_at_ = Instant::max();
    enter(State::Recovering);
    stop(State::Recovering);
}

void Device::stop(State afterwards) {
    stepper_.take(
        policy_.stop,
        [condition = condition_, policy = policy_](Hardware& hardware, const Deadline& deadline) {
            hal::stop(hardware, condition, policy, deadline);
        },
        [this, afterwards](const Failure& failure) {
            condition_ = Condition::Released;
            status_.running_clock.reset();
            retry_at_ = now() + (afterwards == State::Recovering ? policy_.cool_down : 0s);
            failure ? give_up(*failure) : enter(afterwards);
            advance();
        });
}

void Device::let_go() {
    condition_ = Condition::Released;
    stepper_.take(
        policy_.stop, [](Hardware& hardware, const Deadline&) { hardware.release(); },
        [this](const Failure&) { advance(); });
}

void Device::probe() {
    const auto reading = std::make_shared<Reading>();
    stepper_.take(
        policy_.probe, [reading](Hardware& hardware, const Deadline& deadline) { *reading = hardware.probe(deadline); },
        [this, reading](const Failure& failure) {
            probe_due_ = false;
            failure ? suffer(*failure) : observe(*reading);
            advance();
        });
}

void Device::observe(const Reading& reading) {
    status_.celsius = reading.celsius;
    if (!reading.celsius) return;
    const ThermalGuard before = status_.thermal;
    status_.thermal.observe(*reading.celsius);

    const Clock clock = status_.thermal.limit(status_.chosen_clock);
    if (status_.thermal.must_park() && !before.must_park()) {
        notify(Notice::Kind::Thermal, Health::Fail, "too_hot", fmt::format("{:.1f} °C: parking", *reading.celsius));
    } else if (clock != before.limit(status_.chosen_clock)) {
        const bool hotter = clock < before.limit(status_.chosen_clock);
        notify(Notice::Kind::Thermal, hotter ? Health::Warn : Health::Ok, hotter ? "hot" : "cooled",
               fmt::format("{:.1f} °C: the clock goes to {}", *reading.celsius, name_of(clock)));
    }
}

/// An open device has failed a probe or a run.
void Device::suffer(const Error& error) {
    if (condition_ != Condition::Open) return;
    condition_ = Condition::Suspect;
    const Cause cause = cause_of(error);
    if (is_loss(cause)) {
        lose(error);
        return;
    }
    status_.fault = error;
    if (cause != Cause::Cancelled) {
        ++status_.faults;
        notify(Notice::Kind::Fault, Health::Warn, name_of(cause), error.message());
        record_reset(cause == Cause::Stalled ? ResetReason::Stalled : ResetReason::Fault, "reset by tpud, to recover");
        retry_at_ = now() + status_.resets.strike(now());
    }
    if (status_.state == State::Ready) enter(State::Recovering);
}

/// The device is no longer ours to repair.
void Device::lose(const Error& error) {
    const Cause cause = cause_of(error);
    if (status_.running_clock) {
        notify(Notice::Kind::Fault, Health::Warn, name_of(cause), error.message());
        ++status_.faults;
        if (cause == Cause::Unplugged) status_.resets.record(ResetReason::Replugged, now());
    }
    if (cause == Cause::ForeignReset) record_reset(ResetReason::Foreign, "reset by another program");
    status_.fault.reset();
    if (cause == Cause::Unplugged) {
        gone_until_ = now() + sysfs_lag;
        enter(State::Missing);
    } else {
        free_at_ = Instant::max();
        enter(State::External);
    }
}

void Device::record_reset(ResetReason reason, std::string_view message) {
    status_.resets.record(reason, now());
    notify(Notice::Kind::Reset, reason == ResetReason::Requested ? Health::Ok : Health::Warn, name_of(reason),
           std::string(message));
}

PortReset Device::port_reset_unless_recent(PortReset wanted) const {
    return now() < next_port_reset_ ? PortReset::Never : wanted;
}

void Device::enter(State state) {
    if (state == status_.state) return;
    status_.state = state;
    const bool explained = status_.fault && (state == State::Failed || state == State::Recovering);
    notify(Notice::Kind::State, severity_of(state), explained ? status_.fault->reason() : "",
           explained ? fmt::format("{}: {}", name_of(state), status_.fault->message()) : std::string(name_of(state)));

    // Only now, so that the notice comes with the last readings.
    if (state == State::Ready || state == State::Recovering || state == State::Stopping) return;
    probe_due_ = false;
    parameters_.clear();
    status_.running_clock.reset();
    status_.celsius.reset();
    status_.load.reset();
    status_.thermal = {};
}

void Device::notify(Notice::Kind kind, Health severity, std::string_view reason, std::string message) const {
    on_notice_({kind, severity, std::string(reason), std::move(message)});
}

}  // namespace tpud::hal
