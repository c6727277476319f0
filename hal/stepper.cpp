#include "hal/stepper.hpp"

#include <utility>

#include "hal/fault.hpp"

namespace tpud::hal {

Stepper::Stepper(EventLoop& loop, Driver& driver, Port port, std::string name, Duration grace)
    : driver_(driver),
      port_(std::move(port)),
      grace_(grace),
      overdue_(loop, [this] { chase(); }),
      worker_(loop, std::move(name)) {}

Stepper::~Stepper() {
    if (pending_.empty()) return;
    cancel();
    worker_.abandon();
}

void Stepper::take(Duration allowed, Step step, Worker::Then then) {
    if (pending_.empty()) overdue_.start(allowed + grace_ / 2);
    pending_.push_back({allowed, std::move(then)});
    try {
        if (!hardware_) hardware_ = driver_.hardware(port_);
        worker_.submit([hardware = hardware_, step = std::move(step), allowed,
                        token = stop_.get_token()] { step(*hardware, Deadline(allowed, token)); },
                       [this](const Failure& failure) { finish(failure); });
    } catch (const std::exception&) {
        cannot_start_ = Error::current().within("cannot start the device's worker");
        overdue_.start(0s);
    }
}

void Stepper::cancel() { std::exchange(stop_, {}).request_stop(); }

void Stepper::move_to(Port port) {
    port_ = std::move(port);
    // The last reference dies on the worker, because letting go may block.
    if (hardware_) worker_.submit([old = std::exchange(hardware_, nullptr)] {}, [](const Failure&) {});
}

void Stepper::finish(const Failure& failure) {
    const Worker::Then then = std::move(pending_.front().then);
    pending_.pop_front();
    warned_ = false;
    pending_.empty() ? overdue_.stop() : overdue_.start(pending_.front().allowed + grace_ / 2);
    then(failure);
}

/// The grace comes in two halves, because a process that was paused wakes with every timer due, before its workers
/// have had a moment to finish.
void Stepper::chase() {
    if (std::exchange(warned_, true) || cannot_start_) {
        give_up();
    } else {
        overdue_.start(grace_ / 2);
    }
}

void Stepper::give_up() {
    cancel();
    worker_.abandon();
    left_behind_ = std::exchange(hardware_, nullptr);
    const Error stuck =
        std::exchange(cannot_start_, std::nullopt)
            .value_or(fault(Cause::Stuck, "a call to the device has not returned, and cannot be cancelled"));
    for (std::size_t count = pending_.size(); count > 0; --count) finish(stuck);
}

}  // namespace tpud::hal
