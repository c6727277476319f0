#include "daemon/scheduler/scheduler.hpp"

#include "daemon/server/server.hpp"

namespace tpud {
namespace {

/// Says why none of the devices can be used, in terms of the first of them.
Error no_usable_device(const Devices& devices, Status status) {
    if (devices.empty()) return {status, "there are no devices", "no_device", "run 'tpuctl doctor'"};
    const auto adopted = std::ranges::find_if(devices, [](const DevicePtr& each) { return each->status().adopted; });
    const KnownDevice& example = adopted != devices.end() ? **adopted : *devices.front();
    const std::vector<hal::Concern> concerns = concerns_of(example.status());
    const bool explained = example.status().adopted && !concerns.empty();
    return {status,
            fmt::format("no device is ready: {} is {}{}", example.names.name, name_of(example.status().state),
                        explained ? fmt::format(" ({})", concerns.front().message) : ""),
            "no_device", explained ? concerns.front().hint : "run 'tpuctl initialize'"};
}

}  // namespace

Scheduler::Scheduler(EventLoop& loop, const Limits& limits, Inventory& inventory, Server& server)
    : limits_(limits), inventory_(inventory), reconsider_(loop, [this] { dispatch(); }) {
    inventory.on_progress([this](KnownDevice& device) { react(device); });
    server.on_departure([this](const Peer& peer) { queue_.depart(peer.id); });
}

void Scheduler::submit(RunPtr run) {
    Failure refusal = why_hopeless(*run, false);
    if (!refusal && queue_.waiting_for(run->peer.user) >= limits_.waiting_runs) {
        refusal =
            Error(Status::ResourceExhausted,
                  fmt::format("this user has the limit of {} runs waiting (max-waiting-runs)", limits_.waiting_runs),
                  "queue_full", "wait for some results, and try again");
    }
    if (refusal) {
        for (const auto& observer : refusal_observers_) observer(*run, *refusal);
        throw Error(*refusal);
    }
    queue_.push(std::move(run));
    dispatch();
}

void Scheduler::withdraw(const RunPtr& run) {
    run->withdrawn = true;
    queue_.remove(run);
    for (const auto& observer : withdrawal_observers_) observer(*run);
}

void Scheduler::react(KnownDevice& device) {
    const bool was_in_service = in_service_.erase(device.names.id) > 0;
    if (device.device->in_service()) {
        in_service_.insert(device.names.id);
    } else if (was_in_service) {
        turn_away_hopeless_runs();
    }
    dispatch();
}

/// Starts runs until no device wants one. Idle devices choose before those that would only line one up, and among
/// equals the one that needs no upload wins.
void Scheduler::dispatch() {
    while (!queue_.empty()) {
        DevicePtr taker;
        RunPtr run;
        std::pair<std::size_t, int> least_cost;
        Instant ask_again = Instant::max();
        for (const DevicePtr& device : inventory_.all()) {
            if (!device->device->accepting()) continue;
            Placement::Choice choice = placement_.choose(*device);
            ask_again = std::min(ask_again, choice.ask_again);
            if (!choice.run) continue;
            const std::pair cost(device->device->jobs(), Placement::upheaval(*device, *choice.run));
            if (taker && cost >= least_cost) continue;
            taker = device;
            run = std::move(choice.run);
            least_cost = cost;
            if (cost == decltype(cost){}) break;
        }
        if (!taker) {
            if (ask_again != Instant::max()) reconsider_.start(std::max<Duration>(ask_again - now(), 1ms));
            return;
        }
        start(taker, run);
    }
}

void Scheduler::start(const DevicePtr& device, const RunPtr& run) {
    const Duration estimate = conduct_.usual_time(*run);
    queue_.start(run, estimate);
    conduct_.started(*run);
    placement_.starting(*device, *run);
    // A device with work under way is never destroyed: forgetting one waits for its worker.
    device->device->run(run->job, [this, weak = std::weak_ptr(device), run, estimate](const hal::JobReport& report) {
        finish(weak.lock(), run, estimate, report);
    });
}

void Scheduler::finish(const DevicePtr& device, const RunPtr& run, Duration estimate, const hal::JobReport& report) {
    // A stall is not charged: it may well be the device's fault.
    Lane& lane = queue_.finish(*run, estimate, report.execution + report.upload.value_or(0s));
    conduct_.finished(*run, device, report);
    placement_.finished(*device, lane);

    const Attempt attempt{*run, *device, report};
    if (report.started) {
        for (const auto& observer : observers_) observer(attempt);
    }
    if (!report.failure) {
        ++lane.inferences;
        ++run->loaded->runs;
        if (!run->withdrawn) run->on_success(attempt);
    } else if (!run->withdrawn) {
        // Running twice is harmless: the device keeps nothing from one inference to the next.
        queue_.put_back(run);
    }
    if (report.failure) turn_away_hopeless_runs();
    queue_.drop_if_finished(run->peer.id);
}

void Scheduler::turn_away_hopeless_runs() {
    std::vector<std::pair<RunPtr, Error>> hopeless;
    for (const Lane* lane : queue_.busy_lanes()) {
        for (const RunPtr& run : lane->waiting) {
            if (Failure why = why_hopeless(*run, true)) hopeless.emplace_back(run, std::move(*why));
        }
    }
    for (const auto& [run, why] : hopeless) {
        queue_.remove(run);
        for (const auto& observer : refusal_observers_) observer(*run, why);
        run->on_failure(why);
    }
}

Failure Scheduler::why_hopeless(const Run& run, bool was_waiting) const {
    const Devices& devices = run.devices.empty() ? inventory_.all() : run.devices;
    if (std::ranges::any_of(devices, [](const DevicePtr& each) { return each->device->in_service(); })) {
        return conduct_.refusal(run, devices);
    }
    const auto given_up = [](const DevicePtr& each) {
        return !each->status().adopted || each->status().state == hal::State::Stopping;
    };
    const bool shut_down = was_waiting && !inventory_.parking() && std::ranges::all_of(devices, given_up);
    return no_usable_device(devices, shut_down ? Status::Cancelled : Status::Unavailable);
}

}  // namespace tpud
