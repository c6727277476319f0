#include "daemon/drivers.hpp"

#include "drivers/sim/driver.hpp"

namespace tpud {

std::vector<std::unique_ptr<hal::Driver>> make_drivers(const Config& config) {
    std::vector<std::unique_ptr<hal::Driver>> drivers;
    // Never beside the hardware: no test may seize a real stick, and no real work may reach a simulator.
    if (config.simulate) {
        drivers.push_back(sim::make_driver(*config.simulate, config.sim_time_scale));
    }
    return drivers;
}

}  // namespace tpud
