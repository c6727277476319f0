// The part of Device that serves callers' requests.

#include <utility>

#include "hal/device.hpp"
#include "hal/fault.hpp"

namespace tpud::hal {

void Device::initialize(Done done) { enqueue({Request::Kind::Initialize, std::move(done)}); }

void Device::shutdown(bool force, Done done) { enqueue({Request::Kind::Shutdown, std::move(done)}, force); }

void Device::reset(bool force, Done done) { enqueue({Request::Kind::Reset, std::move(done)}, force); }

void Device::check(Done done) { enqueue({Request::Kind::Check, std::move(done)}); }

void Device::set_clock(Clock clock, Done done) {
    const bool changed = std::exchange(status_.chosen_clock, clock) != clock;
    enqueue({.kind = Request::Kind::SetClock, .done = std::move(done), .changed = changed});
}

void Device::enqueue(Request request, bool force) {
    // A run that is cut short can wedge a stick, so even force spares one that is about to finish.
    constexpr Duration forced_wait = 100ms;
    if (force && jobs_ > 0 && !patience_.active()) patience_.start(forced_wait);
    if (request.kind == Request::Kind::Shutdown && requests_.empty() && jobs_ > 0 && status_.state == State::Ready) {
        enter(State::Stopping);
    }
    requests_.push_back(std::move(request));
    advance();
}

bool Device::serve(Request& request) {
    switch (request.kind) {
    case Request::Kind::Initialize:
    case Request::Kind::Reset: return serve_start(request);
    case Request::Kind::Shutdown: return serve_shutdown(request);
    case Request::Kind::SetClock:
    case Request::Kind::Check: return serve_upkeep(request);
    }
    return false;
}

bool Device::serve_start(Request& request) {
    const bool reset = request.kind == Request::Kind::Reset;
    if (reset && !status_.adopted && status_.state == State::Failed) {
        // It failed to stop, and stopping is still what is wanted of it.
        request.kind = Request::Kind::Shutdown;
        return true;
    }
    if (!reset && !std::exchange(status_.adopted, true)) return true;

    const State state = status_.state;
    if (state == State::External && status_.adopted && free_at_ != Instant::max() && !request.tried) {
        return false;  // The other program has let go. The alarm ends the hold-off.
    }
    if (state == State::Ready && status_.thermal.must_park()) return keep_up();

    const bool startable = status_.adopted && state != State::Missing && state != State::External;
    if (request.tried || !startable || (state == State::Ready && !reset)) {
        answer(state == State::Ready ? Failure() : why_not_ready());
        return true;
    }
    request.tried = request.changed = true;
    if (reset) {
        record_reset(ResetReason::Requested, "reset by tpud, on request");
        if (state == State::Ready) enter(State::Recovering);
    }
    start(reset ? PortReset::First : PortReset::IfNeeded);
    return true;
}

bool Device::serve_shutdown(Request& request) {
    if (std::exchange(status_.adopted, false)) return true;

    const State state = status_.state;
    if (state == State::Off || state == State::Missing || state == State::External) {
        answer({});
    } else if (request.tried) {
        answer(status_.fault);
    } else {
        request.tried = request.changed = true;
        // Giving up a wedged device does not cure it, so that fault stays on show.
        if (status_.fault && cause_of(*status_.fault) != Cause::Wedged) status_.fault.reset();
        enter(State::Stopping);
        stop(State::Off);
    }
    return true;
}

/// Lets the device catch up with a new clock or a new reading, and answers once it has.
bool Device::serve_upkeep(Request& request) {
    if (!std::exchange(request.tried, true) && request.kind == Request::Kind::Check) {
        probe_due_ = status_.state == State::Ready;
        if (status_.thermal.must_park()) retry_at_ = {};
    }
    if (keep_up()) return true;
    answer(status_.state == State::Failed ? status_.fault : Failure());
    return true;
}

void Device::answer(Failure error) {
    Request& request = requests_.front();
    const bool changed = request.changed && !error;
    loop_.post([done = std::move(request.done), outcome = Outcome{changed, status_.state, std::move(error)}] {
        done(outcome);
    });
    requests_.pop_front();
}

Error Device::why_not_ready() const {
    if (status_.state == State::Missing) return fault(Cause::Unplugged, "the device is not plugged in");
    if (status_.state == State::External) return fault(Cause::Held, "another program holds the device");
    if (!status_.adopted) {
        return {Status::FailedPrecondition, "the device is not in use by tpud", "not_initialized",
                "run 'tpuctl initialize'"};
    }
    return status_.fault.value_or(fault(Cause::Unplugged, "the device dropped off the bus while it started"));
}

}  // namespace tpud::hal
