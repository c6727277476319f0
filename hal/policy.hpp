#pragma once

#include "lib/base/time.hpp"

namespace tpud::hal {

/// How long the HAL allows and waits. The defaults are the product's; tests shorten them.
struct Policy {
    /// For a whole start or recovery, retries included. A slow hub can take 10 s to bring a stick back.
    Duration start = 30s;
    Duration stop = 5s;
    /// For a probe, or for settling a device after a fault.
    Duration probe = 1s;
    /// For a run, on top of several times what its transfers should take.
    Duration run = 1500ms;
    /// How far past its deadline a step may be before its worker counts as stuck.
    Duration grace = 5s;

    /// How long another program must have left a device alone. libedgetpu lets go for a second while it opens.
    Duration hold_off = 5s;
    /// Between looks at the temperature of a device that is parked for heat.
    Duration cool_down = 10s;
    /// Port resets in quick succession can knock a stick off the bus.
    Duration between_port_resets = 10s;
};

}  // namespace tpud::hal
