#pragma once

#include "drivers/sim/stick.hpp"

namespace tpud::sim {

/// Steps that cost what a Coral's are published to cost, times `time_scale`.
std::unique_ptr<hal::Hardware> make_hardware(std::shared_ptr<Stick> stick, double time_scale);

}  // namespace tpud::sim
