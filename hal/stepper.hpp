#pragma once

#include <deque>

#include "hal/driver.hpp"
#include "lib/runtime/worker.hpp"

namespace tpud::hal {

/// Takes one device's hardware steps on its worker, in order, each under a deadline. Bound to the loop's thread.
///
/// A step that overstays its deadline is stuck in a call that cannot be cancelled. Its thread and its Hardware are
/// then left behind, and it and the steps behind it fail with `Stuck`.
class Stepper {
public:
    using Step = std::function<void(Hardware&, const Deadline&)>;

    Stepper(EventLoop& loop, Driver& driver, Port port, std::string name, Duration grace);
    ~Stepper();

    /// `allowed` counts from when the step starts. `step` must own what it uses: it may outlive everything here.
    void take(Duration allowed, Step step, Worker::Then then);
    std::size_t backlog() const { return pending_.size(); }

    /// Cancels the steps submitted so far.
    void cancel();

    const Port& port() const { return port_; }
    /// Later steps go to the device at another port.
    void move_to(Port port);

    /// A thread that was left behind has still not returned.
    bool haunted() const { return !left_behind_.expired(); }

private:
    struct Pending {
        Duration allowed;
        Worker::Then then;
    };

    void finish(const Failure& failure);
    void chase();
    void give_up();

    Driver& driver_;
    Port port_;
    Duration grace_;
    std::shared_ptr<Hardware> hardware_;
    std::weak_ptr<Hardware> left_behind_;
    std::stop_source stop_;
    std::deque<Pending> pending_;
    bool warned_ = false;
    Failure cannot_start_;
    Timer overdue_;
    Worker worker_;
};

}  // namespace tpud::hal
