#pragma once

#include "hal/driver.hpp"
#include "lib/coral/firmware.hpp"

namespace tpud::coral {

/// The driver for the Coral USB Accelerator. It searches the disk for firmware, so make it before the event loop runs.
std::unique_ptr<hal::Driver> make_driver(FirmwareSettings firmware);

}  // namespace tpud::coral
