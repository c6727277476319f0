#pragma once

#include "lib/coral/firmware.hpp"
#include "lib/options/command_line.hpp"

namespace tpud::cli {

/// For verbs that stand in for a stopped daemon, and so need to be told what it would have known.
inline void declare_firmware_flags(const options::Command& command, coral::FirmwareSettings& settings) {
    settings.state_dir = "/var/lib/tpud";
    command.option("--state-dir", "DIR", settings.state_dir, "The stopped daemon's state folder (/var/lib/tpud)");
    command.option("--firmware-sha256", "HEX", settings.sha256, "The image that it accepts (Google's)");
}

}  // namespace tpud::cli
