#pragma once

#include "cli/doctor/evidence.hpp"
#include "hal/types.hpp"

namespace tpud::cli {

struct Finding : hal::Concern {
    /// Null if it is about the daemon or the machine.
    const Patient* patient = nullptr;
};

/// The findings point into the evidence.
std::vector<Finding> diagnose(const Evidence& evidence);

}  // namespace tpud::cli
