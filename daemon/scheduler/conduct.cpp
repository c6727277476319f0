#include "daemon/scheduler/conduct.hpp"

#include "hal/fault.hpp"

namespace tpud {
namespace {

constexpr std::ptrdiff_t faults_allowed = 3;
constexpr Duration first_ban = 30s;
constexpr std::ptrdiff_t most_doublings = 7;
/// A model that has worked is less to be suspected than a cable. Its bans only give other models their turn, and grow
/// no longer than a device's own waits between recoveries.
constexpr Duration first_mild_ban = 1s;
constexpr std::ptrdiff_t most_mild_doublings = 5;
constexpr Duration ban_worth_waiting_out = 2s;
constexpr std::size_t most_records = 4096;

bool may_be_the_models_doing(const hal::JobReport& report) {
    const hal::Cause cause = hal::cause_of(*report.failure);
    return report.started && !hal::is_loss(cause) && cause != hal::Cause::Cancelled;
}

}  // namespace

std::ptrdiff_t Conduct::Record::faults_on(const KnownDevice* device) const {
    return std::ranges::count(victims, device, [](const auto& victim) { return victim.lock().get(); });
}

std::ptrdiff_t Conduct::Record::casualties() const {
    return std::ranges::count_if(victims, [&](const auto& victim) {
        const DevicePtr device = victim.lock();
        return !has_worked && device && device->status().state == hal::State::Failed;
    });
}

Instant Conduct::Record::bans_end() const {
    const std::ptrdiff_t doublings = casualties() > 1 ? most_doublings : std::ssize(victims) - faults_allowed;
    if (has_worked)
        return last_fault + first_mild_ban * (1 << std::clamp<std::ptrdiff_t>(doublings, 0, most_mild_doublings));
    return last_fault + first_ban * (1 << std::clamp<std::ptrdiff_t>(doublings, 0, most_doublings));
}

bool Conduct::Record::banned_from(const KnownDevice& device) const {
    if (victims.empty() || now() >= bans_end()) return false;
    if (casualties() > 0) return true;
    const bool spread = faults_on(victims.front().lock().get()) < std::ssize(victims);
    return std::ssize(victims) >= faults_allowed && (spread || faults_on(&device) > 0);
}

const Conduct::Record& Conduct::record_of(const Run& run) const {
    static const Record blank;
    const auto found = records_.find({run.peer.user, run.model().digest()});
    return found != records_.end() ? found->second : blank;
}

Failure Conduct::refusal(const Run& run, const Devices& devices) const {
    const Record& record = record_of(run);
    const auto open_to_it = [&](const DevicePtr& each) {
        return each->device->in_service() && !record.banned_from(*each);
    };
    if (std::ranges::any_of(devices, open_to_it)) return std::nullopt;

    const Duration left = record.bans_end() - now();
    if (record.has_worked && left <= ban_worth_waiting_out) return std::nullopt;

    const std::string why = record.casualties() > 0
                                ? "it has never worked, and a device failed while running it"
                                : fmt::format("it hung or upset a device {} times in a row", record.victims.size());
    return Error(
        record.has_worked ? Status::Unavailable : Status::FailedPrecondition,
        fmt::format("the model is refused: {}; it gets another try in {} s", why, left / 1s + 1), "model_hangs",
        record.has_worked ? "it has worked before, so check the cable and the power supply, and run 'tpuctl doctor'"
                          : "compile the model again, or try it alone; if other models fail too, run 'tpuctl doctor'");
}

Instant Conduct::next_release(const Run& run) const {
    const Record& record = record_of(run);
    return record.victims.empty() || record.bans_end() <= now() ? Instant::max() : record.bans_end();
}

bool Conduct::permits(const Run& run, const KnownDevice& device) const {
    const Record& record = record_of(run);
    if (record.victims.empty()) return record.has_worked || record.running == 0;
    if (record.running > 0 || record.banned_from(device)) return false;

    const DevicePtr victim = record.victims.back().lock();
    const bool confined = !record.has_worked && victim && victim->device->in_service() && run.may_use(*victim) &&
                          !record.banned_from(*victim);
    return !confined || victim.get() == &device;
}

void Conduct::started(const Run& run) {
    if (records_.size() >= most_records) {
        const auto staleness = [](const auto& each) { return std::pair(each.second.running, each.second.last_run); };
        const auto stalest = std::ranges::min_element(records_, {}, staleness);
        if (stalest->second.running == 0) records_.erase(stalest);
    }
    ++records_[{run.peer.user, run.model().digest()}].running;
}

void Conduct::finished(const Run& run, const DevicePtr& device, const hal::JobReport& report) {
    Record& record = records_.at({run.peer.user, run.model().digest()});
    --record.running;
    record.last_run = now();
    if (!report.failure) {
        record.usual_time = record.has_worked ? (3 * record.usual_time + report.execution) / 4 : report.execution;
        record.has_worked = true;
        record.victims.clear();
    } else if (may_be_the_models_doing(report) && report.began > record.last_fault) {
        // Runs that fail together, as when a hub loses power, count once.
        record.last_fault = now();
        if (std::ssize(record.victims) == faults_allowed + most_doublings) record.victims.pop_back();
        record.victims.push_back(device);
    }
}

}  // namespace tpud
