#pragma once

#include "daemon/scheduler/run.hpp"

namespace tpud {

/// How each user's models have treated the devices, so that a bad one cannot take them all down.
///
/// A fault does not say whether the model or the device is to blame, and nobody may be there to lift a ban. So a ban
/// covers no more devices than the evidence does, and always ends. docs/sharing.md has the rules.
class Conduct {
public:
    /// Why the run may use none of these devices that are in service. A ban that is about to end is no reason.
    Failure refusal(const Run& run, const Devices& devices) const;
    /// Whether the run may start on the device now.
    bool permits(const Run& run, const KnownDevice& device) const;
    /// When time alone may next change that.
    Instant next_release(const Run& run) const;

    void started(const Run& run);
    void finished(const Run& run, const DevicePtr& device, const hal::JobReport& report);

    /// What one run takes, going by the latest ones.
    Duration usual_time(const Run& run) const { return record_of(run).usual_time; }
    /// When a run of the same model last ended.
    Instant last_run(const Run& run) const { return record_of(run).last_run; }

private:
    struct Record {
        int running = 0;
        bool has_worked = false;
        /// The device of each fault since the last success, oldest first.
        std::vector<std::weak_ptr<KnownDevice>> victims;
        Instant last_fault;
        Instant last_run;
        Duration usual_time = 1ms;

        std::ptrdiff_t faults_on(const KnownDevice* device) const;
        /// Devices that a model which has never worked has left `failed`.
        std::ptrdiff_t casualties() const;
        Instant bans_end() const;
        bool banned_from(const KnownDevice& device) const;
    };

    const Record& record_of(const Run& run) const;

    /// By content and not by handle, since loading a model again does not mend it.
    std::map<std::pair<UserId, Digest>, Record> records_;
};

}  // namespace tpud
