#pragma once

#include <string>

#include "lib/base/time.hpp"

namespace tpud::delegate {

/// How long to keep trying.
struct Patience {
    Duration bound;
    /// How much longer a request that was sent in time may take to be answered.
    Duration grace;
};

/// The programs that load the library know nothing of tpud, so all of this comes from the environment.
struct Settings {
    static Settings from_environment();

    /// Throws if `simulated`, unless that has been allowed: made-up tensors must never pass for detections.
    void check_genuine(std::string_view device, bool simulated) const;

    std::string socket;
    bool allow_simulated = false;
    Patience start{.bound = 30s, .grace = 10s};
    /// Frigate takes a detector for stuck after 10 s.
    Patience invoke{.bound = 8s, .grace = 1s};
};

}  // namespace tpud::delegate
