#pragma once

#include <optional>
#include <string>

#include "daemon/limits.hpp"
#include "hal/types.hpp"
#include "lib/coral/firmware.hpp"
#include "lib/rpc/socket.hpp"
#include "lib/runtime/log.hpp"

namespace tpud {

struct Config {
    std::string socket{rpc::system_socket_path};
    /// Empty for none, as are the other paths.
    std::string guest_socket;
    std::string socket_group = "tpu";
    std::string admin_group = "tpu-admin";
    std::string state_dir;

    std::optional<int> simulate;
    double sim_time_scale = 1;

    bool auto_initialize = false;
    hal::Clock clock = hal::Clock::High;
    std::optional<int> host_index;

    std::string firmware;
    coral::FirmwareHash firmware_sha256;

    Limits limits;
    log::Level log_level = log::Level::Info;
    bool check_config = false;
};

/// Flags win over the environment, and that over the configuration file. Returns nothing after --help or --version.
std::optional<Config> read_config(int argc, const char* const* argv);

}  // namespace tpud
