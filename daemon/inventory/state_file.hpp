#pragma once

#include "daemon/inventory/device_record.hpp"
#include "lib/base/unique_fd.hpp"
#include "lib/runtime/worker.hpp"

namespace tpud {

/// The saved records, in a state folder that this object keeps locked. Bound to the loop's thread; it writes on a
/// worker of its own. With no folder, nothing is kept.
class StateFile {
public:
    /// Throws if another daemon has the folder.
    StateFile(EventLoop& loop, const std::string& folder);

    /// Blocks, so it is for start-up. A file that cannot be used is kept aside, and counts as empty.
    std::vector<DeviceRecord> load();

    /// Calls `then` once these records, or later ones, are on the disk or have failed to get there.
    void save(const std::vector<DeviceRecord>& records, Worker::Then then);

    /// What an operator should know: a file kept aside, or a save that failed.
    std::vector<std::string> warnings() const;
    bool behind() const { return save_failure_.has_value(); }

private:
    void keep_aside(const Error& why);
    void write();

    std::string path_;
    UniqueFd lock_;
    std::string load_warning_;
    /// Set when the file could be neither read nor moved. It is then never replaced.
    Failure untouchable_;
    Failure save_failure_;

    std::string written_;
    std::string wanted_;
    std::vector<Worker::Then> waiting_;
    Worker worker_;
};

}  // namespace tpud
