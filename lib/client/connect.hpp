#pragma once

#include <string>

#include "lib/base/unique_fd.hpp"

namespace tpud::client {

/// Connects to the daemon, or throws an error that says why not and what to do about it.
UniqueFd connect_to_daemon(const std::string& path);

}  // namespace tpud::client
