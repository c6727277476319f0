#include "drivers/coral/hotplug.hpp"

#include "lib/runtime/log.hpp"

namespace tpud::coral {
namespace {

constexpr Duration between_looks = 20ms;

}  // namespace

UdevWatch::UdevWatch(EventLoop& loop, Task changed)
    : udev_(udev_new()), monitor_(udev_monitor_new_from_netlink(udev_.get(), "udev")) {
    if (!monitor_ || udev_monitor_filter_add_match_subsystem_devtype(monitor_.get(), "usb", "usb_device") < 0 ||
        udev_monitor_enable_receiving(monitor_.get()) < 0) {
        log::warning("cannot listen to udev, so sticks that come and go will be noticed late");
        return;
    }
    watch_.emplace(loop, udev_monitor_get_fd(monitor_.get()), FdWatch::For::Readable,
                   [this, changed = std::move(changed)] {
                       // What an event says may be out of date already, so sysfs is read instead.
                       while (udev_device* device = udev_monitor_receive_device(monitor_.get())) {
                           udev_device_unref(device);
                       }
                       changed();
                   });
    watch_->start();
}

void BusNews::announce() {
    const std::scoped_lock lock(mutex_);
    ++announcements_;
    announced_.notify_all();
}

bool BusNews::await(const std::function<bool()>& done, const hal::Deadline& deadline) {
    for (std::unique_lock lock(mutex_);;) {
        const std::uint64_t heard = announcements_;
        lock.unlock();
        if (done()) return true;
        if (deadline.passed()) return false;
        lock.lock();
        announced_.wait_until(lock, deadline.token(), deadline.at_most(between_looks).at(),
                              [&] { return announcements_ != heard; });
    }
}

}  // namespace tpud::coral
