#pragma once

#include "hal/driver.hpp"

namespace tpud::conformance {

/// What the suite needs from a driver's tests: one device, and a hand on the world around it.
/// Each test case makes a new rig. The device starts plugged in, cold and free, whatever an earlier case did.
class Rig {
public:
    virtual ~Rig() = default;

    /// Called once for each rig.
    virtual std::unique_ptr<hal::Driver> make_driver() = 0;

    virtual void unplug() = 0;
    /// Into the same port, after a loss of power.
    virtual void replug() = 0;
    /// Another program claims the free device, or lets go of it.
    virtual void set_held_by_other(bool held) = 0;
    virtual void hang_next_run() = 0;
    virtual void wedge() = 0;
    /// Nothing for a dead sensor.
    virtual void set_temperature(std::optional<double> celsius) = 0;
};

/// Each driver's conformance program defines this. The device must be able to run the models in TEST_MODELS.
std::unique_ptr<Rig> make_rig();

}  // namespace tpud::conformance
