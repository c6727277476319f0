#pragma once

#include <optional>
#include <vector>

#include "hal/types.hpp"
#include "lib/base/time.hpp"

namespace tpud {

/// What is kept of a device across restarts.
struct DeviceRecord {
    std::string driver;
    int number = 0;
    hal::Port port;
    std::string location;
    WallTime last_seen;
    /// Empty until somebody chooses, so that the configured default applies.
    std::optional<bool> adopted;
    std::optional<hal::Clock> clock;
};

/// The text of the state file. docs/configuration.md describes it.
std::string encode_records(const std::vector<DeviceRecord>& records);

/// Throws `Unimplemented` for a newer version's file, and `InvalidArgument` for a damaged one.
std::vector<DeviceRecord> decode_records(std::string_view text);

}  // namespace tpud
