#pragma once

#include <memory>
#include <vector>

#include "daemon/config.hpp"
#include "hal/driver.hpp"

namespace tpud {

/// The one place that names drivers.
std::vector<std::unique_ptr<hal::Driver>> make_drivers(const Config& config);

}  // namespace tpud
