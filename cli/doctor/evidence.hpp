#pragma once

#include "cli/session.hpp"
#include "lib/coral/firmware.hpp"
#include "lib/coral/sysfs.hpp"

namespace tpud::cli {

/// One device, as far as sysfs and the daemon know it. Either may not.
struct Patient {
    /// Empty if the daemon has never named it.
    std::string name;
    std::string location;
    std::optional<coral::Stick> stick;
    /// Its entry in `devices.list`.
    JsonView report;
    /// For a device that is known but not there.
    std::optional<std::string> last_seen;

    std::string state() const { return report["state"].text_or(""); }
};

/// What `tpuctl doctor` goes by. Gathering it opens no stick.
struct Evidence {
    /// Why the daemon gave no answer.
    std::optional<Error> daemon_failure;
    /// Its answer to `status`.
    JsonView status;
    /// Whether the socket is the system service's, which opens sticks as its own user.
    bool system_service = false;
    bool simulated = false;
    std::vector<Patient> patients;
    /// Made only when the daemon cannot be asked.
    std::optional<coral::FirmwareSearch> firmware;
    /// This user may not look in the state folder.
    bool state_hidden = false;
};

Evidence gather_evidence(Session& session, const coral::FirmwareSettings& settings);

}  // namespace tpud::cli
