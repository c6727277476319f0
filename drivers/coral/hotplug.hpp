#pragma once

#include <libudev.h>

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>

#include "hal/deadline.hpp"
#include "lib/base/c_ptr.hpp"
#include "lib/runtime/event_loop.hpp"

namespace tpud::coral {

/// Calls a task on the event loop once udev has dealt with a USB device's arrival or departure. Where there is no
/// udev, as in most containers, it stays silent.
class UdevWatch {
public:
    UdevWatch(EventLoop& loop, Task changed);

private:
    CPtr<udev, udev_unref> udev_;
    CPtr<udev_monitor, udev_monitor_unref> monitor_;
    std::optional<FdWatch> watch_;
};

/// Lets workers wait for the bus to change. Thread-safe.
class BusNews {
public:
    void announce();

    /// Tries `done` after each announcement, and now and then in case there is no udev to make any.
    /// False if the deadline passed first.
    bool await(const std::function<bool()>& done, const hal::Deadline& deadline);

private:
    std::mutex mutex_;
    std::condition_variable_any announced_;
    std::uint64_t announcements_ = 0;
};

}  // namespace tpud::coral
