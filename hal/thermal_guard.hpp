#pragma once

#include "hal/types.hpp"

namespace tpud::hal {

/// Turns temperatures into a clock. It steps down at 85, 90 and 95 °C and parks at 100 °C; each step is undone 5 °C
/// below where it was taken, and parking 10 °C below, so that a reading that wavers does not keep reopening the device.
class ThermalGuard {
public:
    void observe(double celsius);

    bool throttling() const { return steps_ > 0; }
    bool must_park() const { return parked_; }
    Clock limit(Clock chosen) const;

private:
    int steps_ = 0;
    bool parked_ = false;
};

}  // namespace tpud::hal
