#include "daemon/scheduler/conduct.hpp"

#include "hal/fault.hpp"
#include "lib/base/text.hpp"

namespace tpud {
namespace {

constexpr int faults_allowed = 3;
constexpr Duration first_ban = 30s;
constexpr int most_doublings = 7;
constexpr std::size_t most_records = 4096;

bool may_be_the_models_doing(const hal::JobReport& report) {
    const hal::Cause cause = hal::cause_of(*report.failure);
    return report.started && cause != hal::Cause::Unplugged && cause != hal::Cause::Held &&
           cause != hal::Cause::ForeignReset && cause != hal::Cause::Cancelled;
}

}  // namespace

Instant Conduct::Record::distrusted_until() const {
    // The fault may have been the device's, and nobody may be there to lift a ban. So each one ends, later each time.
    return last_run + first_ban * (1 << std::clamp(faults_in_a_row - faults_allowed, 0, most_doublings));
}

DevicePtr Conduct::Record::confinement() const {
    const DevicePtr device = victim.lock();
    if (has_worked || !device) return nullptr;
    // A device that has not come back is evidence for as long as it stays failed.
    return now() < distrusted_until() || device->status().state == hal::State::Failed ? device : nullptr;
}

const Conduct::Record& Conduct::record_of(const Run& run) const {
    static const Record blank;
    const auto found = records_.find({run.peer.user, run.model().digest()});
    return found != records_.end() ? found->second : blank;
}

Failure Conduct::refusal(const Run& run) const {
    const Record& record = record_of(run);
    if (record.faults_in_a_row == 0) return std::nullopt;

    const auto refuse = [](std::string why) {
        return Error(Status::FailedPrecondition, "the model is refused: " + std::move(why), "model_hangs",
                     "compile the model again, or try it alone; if other models fail too, run 'tpuctl doctor'");
    };
    if (record.faults_in_a_row >= faults_allowed && now() < record.distrusted_until()) {
        return refuse(fmt::format("it hung or upset a device {} times in a row, and gets another try in {} s",
                                  record.faults_in_a_row, (record.distrusted_until() - now()) / 1s + 1));
    }
    const DevicePtr victim = record.confinement();
    if (victim && victim->status().state == hal::State::Failed) {
        return refuse(fmt::format("it has never worked, and {} failed while running it", victim->names.name));
    }
    return std::nullopt;
}

bool Conduct::permits(const Run& run, const KnownDevice& device) const {
    const Record& record = record_of(run);
    if (record.has_worked && record.faults_in_a_row == 0) return true;
    const DevicePtr victim = record.confinement();
    const bool confined = victim && victim->device->in_service() && run.may_use(*victim);
    return record.running == 0 && (!confined || victim.get() == &device);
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
        record.faults_in_a_row = 0;
    } else if (may_be_the_models_doing(report)) {
        ++record.faults_in_a_row;
        record.victim = device;
    }
}

Duration Conduct::usual_time(const Run& run) const { return record_of(run).usual_time; }

}  // namespace tpud
