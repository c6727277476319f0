#include "daemon/inventory/inventory.hpp"

#include <algorithm>
#include <set>

#include "lib/base/text.hpp"

namespace tpud {
namespace {

constexpr Duration telemetry_interval = 1s;

}  // namespace

Inventory::Inventory(EventLoop& loop, const Config& config, EventLog& events, StateFile& state, const Drivers& drivers)
    : loop_(loop),
      config_(config),
      events_(events),
      state_(state),
      drivers_(drivers),
      namer_(config.host_index),
      telemetry_(loop, [this] { tick(); }) {}

void Inventory::start() {
    for (DeviceRecord& record : state_.load()) {
        const auto driver =
            std::ranges::find(drivers_, record.driver, [](const auto& each) { return each->identity().name; });
        driver != drivers_.end() ? add(**driver, std::move(record)) : dormant_.push_back(std::move(record));
    }
    for (const std::string& warning : state_.warnings()) {
        events_.remember({.type = "daemon", .severity = hal::Health::Warn, .reason = "state_file", .message = warning});
    }
    for (const auto& driver : drivers_) driver->watch(loop_, [this] { rescan(); });
    rescan();
    telemetry_.start(telemetry_interval);
}

void Inventory::park(Task parked) {
    parking_ = true;
    const auto remaining = std::make_shared<std::size_t>(devices_.size() + 1);
    const auto one_done = [this, remaining, parked = std::move(parked)] {
        if (--*remaining == 0) save([parked](const Failure&) { parked(); });
    };
    for (const DevicePtr& known : devices_) {
        if (known->present()) known->record.last_seen = wall_now();
        known->device->shutdown(true, [one_done](const hal::Device::Outcome&) { one_done(); });
    }
    one_done();
}

DevicePtr Inventory::find(std::string_view name) const {
    const auto found =
        std::ranges::find_if(devices_, [&](const DevicePtr& known) { return known->names.matches(name); });
    if (found != devices_.end()) return *found;
    throw Error(Status::NotFound, "no device is called " + quote(name), "no_such_device",
                "'tpuctl list' shows their names");
}

Devices Inventory::select(const std::vector<std::string>& names) const {
    Devices chosen;
    if (names.empty()) std::ranges::copy_if(devices_, std::back_inserter(chosen), &KnownDevice::present);
    for (const std::string& name : names) {
        if (DevicePtr known = find(name); std::ranges::count(chosen, known) == 0) chosen.push_back(std::move(known));
    }
    return chosen;
}

void Inventory::rescan() {
    if (parking_) return;
    for (const DevicePtr& known : devices_) known->device->refresh();
    bool changed = false;
    for (const auto& driver : drivers_) changed |= discover(*driver);
    if (changed) save();
}

/// It also catches what no event tells of: another program's claim, and hot-plug where there is no udev.
void Inventory::tick() {
    telemetry_.start(telemetry_interval);
    if (parking_) return;
    for (const DevicePtr& known : devices_) known->device->tick();
    bool unsaved = state_.behind();
    for (const auto& driver : drivers_) unsaved |= discover(*driver);
    if (unsaved) save();
}

/// Takes in the devices at ports that are new to us, and says whether there were any.
bool Inventory::discover(hal::Driver& driver) {
    std::set<hal::Port> known_ports;
    Devices awaited;
    for (const DevicePtr& known : devices_) {
        if (&known->driver != &driver) continue;
        // One that has left the bus to start its firmware may be about to come back at the other half of its socket.
        if (known->device->in_service() && !known->device->at_rest() && !driver.look(known->record.port)) return false;
        known_ports.insert(known->record.port);
        if (!known->present() && known->status().adopted) awaited.push_back(known);
    }
    std::vector<hal::Port> fresh = driver.ports();
    std::erase_if(fresh, [&](const hal::Port& port) { return known_ports.contains(port); });

    // These devices have no serial number, so this is the only way to tell that one has moved.
    if (fresh.size() == 1 && awaited.size() == 1 && !driver.look(awaited.front()->record.port)) {
        awaited.front()->record.port = fresh.front();
        awaited.front()->device->move_to(fresh.front());
        return true;
    }
    for (const hal::Port& port : fresh) {
        const std::optional<int> number = free_number(driver);
        if (!number) return false;
        add(driver,
            {.driver = std::string(driver.identity().name), .number = *number, .port = port, .last_seen = wall_now()});
    }
    return !fresh.empty();
}

std::optional<int> Inventory::free_number(const hal::Driver& driver) const {
    int number = 0;
    for (const DevicePtr& known : devices_) {
        if (known->driver.identity().simulated == driver.identity().simulated && known->record.number == number)
            ++number;
    }
    return number <= DeviceNamer::most_number ? std::optional(number) : std::nullopt;
}

void Inventory::add(hal::Driver& driver, DeviceRecord record) {
    DeviceNames names = namer_.names(driver.identity(), record.number);
    const auto added = std::make_shared<KnownDevice>(KnownDevice{std::move(names), std::move(record), driver});
    KnownDevice& known = *added;
    known.device = std::make_unique<hal::Device>(
        loop_, driver,
        hal::Device::Setup{
            .name = known.names.name,
            .port = known.record.port,
            .adopted = known.record.adopted.value_or(config_.auto_initialize),
            .clock = known.record.clock.value_or(config_.clock),
            .on_notice = [this, &known](const hal::Notice& notice) { report(known, notice); },
            .on_progress =
                [this, &known] {
                    if (const auto& seen = known.status().sighting) known.record.location = seen->location;
                    for (const auto& listener : on_progress_) listener(known);
                },
        });
    devices_.insert(
        std::ranges::upper_bound(devices_, known.names.id, {}, [](const DevicePtr& each) { return each->names.id; }),
        added);
    known.device->refresh();
}

void Inventory::report(KnownDevice& known, const hal::Notice& notice) {
    const hal::DeviceStatus& status = known.status();
    events_.record(
        {.type = name_of(notice.kind),
         .severity = notice.severity,
         .reason = notice.reason,
         .message = notice.message,
         .device = DeviceMoment{known.names.name, status.state, status.celsius, status.running_clock, status.load}});
    if (notice.kind != hal::Notice::Kind::State) return;

    if (!known.present()) {
        known.record.last_seen = wall_now();
        save();
    }
    for (const auto& listener : on_state_) listener(known);
}

void Inventory::forget(const Devices& devices) {
    for (const DevicePtr& known : devices) {
        if (!known->present()) continue;
        throw Error(Status::FailedPrecondition,
                    fmt::format("{} is {}, and only a missing device can be forgotten", known->names.name,
                                name_of(known->status().state)),
                    "present", "unplug it first");
    }
    for (const DevicePtr& known : devices) {
        std::erase(devices_, known);
        // Unadopted, it can start nothing more, and it lasts until its worker has finished.
        known->device->shutdown(false, [known](const hal::Device::Outcome&) {});
    }
}

void Inventory::save(Worker::Then then) {
    std::vector<DeviceRecord> records = dormant_;
    for (const DevicePtr& known : devices_) records.push_back(known->record);
    state_.save(records, std::move(then));
}

}  // namespace tpud
