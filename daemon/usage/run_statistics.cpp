#include "daemon/usage/run_statistics.hpp"

#include "daemon/scheduler/scheduler.hpp"

namespace tpud {

void Histogram::add(Duration sample) {
    ++counts.at(static_cast<std::size_t>(std::ranges::lower_bound(bounds, sample) - bounds.begin()));
    sum += sample;
}

RunStatistics::RunStatistics(Scheduler& scheduler) {
    scheduler.on_attempt([this](const Attempt& attempt) { record(attempt); });
    scheduler.on_refusal([this](const Run&, const Error& why) { ++dropped_[why.reason()]; });
    scheduler.on_withdrawal([this](const Run&) { ++dropped_["abandoned"]; });
}

void RunStatistics::record(const Attempt& attempt) {
    OnDevice& device = devices_[attempt.device.names.id];
    const hal::JobReport& report = attempt.report;
    if (report.failure) {
        ++device.failed;
        return;
    }
    ++device.ok;
    device.queue.add(report.began - attempt.run.submitted);
    if (report.upload) device.upload.add(*report.upload);
    device.execution.add(report.execution);
}

const RunStatistics::OnDevice& RunStatistics::on(const KnownDevice& device) const {
    static const OnDevice unused;
    const auto found = devices_.find(device.names.id);
    return found != devices_.end() ? found->second : unused;
}

}  // namespace tpud
