#pragma once

#include <optional>

#include "lib/base/enum_names.hpp"
#include "lib/base/time.hpp"

namespace tpud::emulator {

enum class RunFault { Hang, ExtraBytes, ShortOutput };
constexpr auto names_of(RunFault) { return names("hang", "extra_bytes", "short_output"); }

/// What a test has arranged for one stick. It outlasts resets and power cuts.
struct Conditions {
    /// Nothing stands for a dead sensor.
    std::optional<double> celsius = 39.8;
    /// How many reads still show the old value after a write that the host must poll for.
    unsigned slow_polls = 0;
    /// Sets register bits that have no documented meaning, which the host must leave as they are.
    bool unknown_bits = false;
    /// The completion event overtakes the last output.
    bool early_event = false;
    /// Outputs come in pieces of many sizes.
    bool short_reads = false;
    /// Outputs depend on the inputs, in place of the number of the inference.
    bool mix_inputs = false;
    Duration run_time{};
    /// How long the stick is off the bus when a port reset changes its id.
    Duration enumeration_time = 10ms;

    RunFault run_fault = RunFault::Hang;
    /// How many of the coming inferences suffer `run_fault`.
    unsigned faulty_runs = 0;
};

}  // namespace tpud::emulator
