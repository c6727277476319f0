#pragma once

#include "hal/driver.hpp"

namespace tpud::sim {

/// `count` simulated devices. `time_scale` multiplies every delay of theirs.
std::unique_ptr<hal::Driver> make_driver(int count, double time_scale);

}  // namespace tpud::sim
