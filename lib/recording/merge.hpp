#pragma once

#include "lib/recording/debug_event.hpp"

namespace tpud::recording {

struct MergeReport {
    struct MergedDevice {
        /// The folder that it came from.
        std::string source;
        Device original;
        Device merged;
    };

    std::vector<MergedDevice> devices;
    std::size_t executions = 0;
    /// What could not be read. Everything else has been merged.
    std::vector<std::string> damage;
};

/// Joins recordings into a new one, with executions in the order of their times. A device keeps its name and its id
/// unless an earlier one has them. Throws, having written nothing, if a source is no recording or `folder` is one.
MergeReport merge(const std::string& folder, const std::vector<std::string>& sources);

}  // namespace tpud::recording
