#include "daemon/drivers.hpp"

#include "drivers/coral/driver.hpp"
#include "drivers/sim/driver.hpp"

namespace tpud {

std::vector<std::unique_ptr<hal::Driver>> make_drivers(const Config& config) {
    std::vector<std::unique_ptr<hal::Driver>> drivers;
    // Never beside the hardware: no test may seize a real stick, and no real work may reach a simulator.
    if (config.simulate) {
        drivers.push_back(sim::make_driver(*config.simulate, config.sim_time_scale));
    } else {
        drivers.push_back(coral::make_driver({config.firmware, config.firmware_sha256, config.state_dir}));
    }
    return drivers;
}

}  // namespace tpud
