#pragma once

#include "daemon/config.hpp"
#include "daemon/event_log.hpp"
#include "daemon/inventory/device_namer.hpp"
#include "daemon/inventory/state_file.hpp"
#include "hal/device.hpp"

namespace tpud {

/// A device that the daemon knows. Whoever keeps one keeps it alive, even after it has been forgotten.
struct KnownDevice {
    DeviceNames names;
    DeviceRecord record;
    hal::Driver& driver;
    std::unique_ptr<hal::Device> device;

    const hal::DeviceStatus& status() const { return device->status(); }
    bool present() const { return status().state != hal::State::Missing; }
};

using DevicePtr = std::shared_ptr<KnownDevice>;
using Devices = std::vector<DevicePtr>;

/// The devices that are here or have been, their names, and the choices made for them. Bound to the loop's thread.
class Inventory {
public:
    using Drivers = std::vector<std::unique_ptr<hal::Driver>>;

    Inventory(EventLoop& loop, const Config& config, EventLog& events, StateFile& state, const Drivers& drivers);

    /// Starts the devices that were adopted, and keeps watch.
    void start();
    /// Stops every device, and leaves the saved choices as they are. No lifecycle call is taken afterwards.
    void park(Task parked);
    bool parking() const { return parking_; }

    /// In the order of their names.
    const Devices& all() const { return devices_; }
    /// By any of its names. Throws `NotFound`.
    DevicePtr find(std::string_view name) const;
    /// Each of those named, once; with no names, those that are present.
    Devices select(const std::vector<std::string>& names) const;

    /// Looks for arrivals and departures.
    void rescan();
    /// Only missing ones, and all of them or none.
    void forget(const Devices& devices);
    /// After a change to a record.
    void save(Worker::Then then = [](const Failure&) {});

    /// Told whenever a device may have become able, or unable, to take work. Only before start().
    void on_progress(std::function<void(KnownDevice&)> listener) { on_progress_.push_back(std::move(listener)); }
    /// Told of each change of state, from inside the device: it must not call the device back.
    void on_state(std::function<void(KnownDevice&)> listener) { on_state_.push_back(std::move(listener)); }
    /// Told of each device that a `shutdown` call names, whatever its state, before it stops. A change of state
    /// would miss one that is already off or missing.
    void on_shutdown(std::function<void(KnownDevice&)> listener) { on_shutdown_.push_back(std::move(listener)); }
    void announce_shutdown(KnownDevice& known) const {
        for (const auto& listener : on_shutdown_) listener(known);
    }

private:
    void tick();
    bool discover(hal::Driver& driver);
    void add(hal::Driver& driver, DeviceRecord record);
    std::optional<int> free_number(const hal::Driver& driver) const;
    void report(KnownDevice& known, const hal::Notice& notice);

    EventLoop& loop_;
    const Config& config_;
    EventLog& events_;
    StateFile& state_;
    const Drivers& drivers_;
    DeviceNamer namer_;

    Devices devices_;
    /// Of drivers that are not running, as when a stick's owner tries the simulator. They are saved unchanged.
    std::vector<DeviceRecord> dormant_;
    std::vector<std::function<void(KnownDevice&)>> on_progress_;
    std::vector<std::function<void(KnownDevice&)>> on_state_;
    std::vector<std::function<void(KnownDevice&)>> on_shutdown_;
    bool parking_ = false;
    Timer telemetry_;
};

}  // namespace tpud
