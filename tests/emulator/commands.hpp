#pragma once

#include "tests/emulator/rigs/rig.hpp"

namespace tpud::emulator {

/// Everything that a test can reach.
struct Scene {
    Lab& lab;
    std::deque<Stick>& sticks;
    Rig& rig;
};

/// Carries out one line of the control language, and returns what its reply says. The caller holds the lab's lock.
Fields run_command(const Scene& scene, std::string_view line);

}  // namespace tpud::emulator
