#pragma once

#include "drivers/coral/firmware_store.hpp"
#include "drivers/coral/hotplug.hpp"
#include "hal/driver.hpp"

namespace tpud::coral {

/// What the driver shares with its sticks' workers, which may outlive it.
struct Shared {
    explicit Shared(FirmwareSettings settings) : firmware(std::move(settings)) {}

    FirmwareStore firmware;
    BusNews news;
};

std::unique_ptr<hal::Hardware> make_hardware(hal::Port port, std::shared_ptr<Shared> shared);

}  // namespace tpud::coral
