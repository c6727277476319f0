#pragma once

#include "daemon/config.hpp"

namespace tpud {

/// Serves until SIGTERM or SIGINT, and then parks the devices. Throws if it cannot start.
void run_daemon(const Config& config);

}  // namespace tpud
