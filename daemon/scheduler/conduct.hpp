#pragma once

#include "daemon/scheduler/run.hpp"

namespace tpud {

/// How each user's models have treated the devices, so that a bad one cannot take them all down.
///
/// A model is on probation until its first success, and again after each fault: it then has one run at a time. One
/// that has never worked stays on the device that it upset. After three faults in a row it is refused for a while.
class Conduct {
public:
    /// Why the run is not to be tried at all.
    Failure refusal(const Run& run) const;
    /// Whether the run may start on the device now.
    bool permits(const Run& run, const KnownDevice& device) const;

    void started(const Run& run);
    void finished(const Run& run, const DevicePtr& device, const hal::JobReport& report);

    /// What one run takes, going by the latest ones.
    Duration usual_time(const Run& run) const;

private:
    struct Record {
        int running = 0;
        int faults_in_a_row = 0;
        bool has_worked = false;
        std::weak_ptr<KnownDevice> victim;
        Instant last_run;
        Duration usual_time = 1ms;

        /// Until when its faults count against it.
        Instant distrusted_until() const;
        DevicePtr confinement() const;
    };

    const Record& record_of(const Run& run) const;

    /// By content and not by handle, since loading a model again does not mend it.
    std::map<std::pair<UserId, Digest>, Record> records_;
};

}  // namespace tpud
