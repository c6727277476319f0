#pragma once

#include <array>
#include <map>

#include "daemon/scheduler/run.hpp"

namespace tpud {

class Scheduler;

struct Histogram {
    /// Closest together where a Coral's runs and uploads fall.
    static constexpr auto bounds = std::to_array<Duration>(
        {100us, 500us, 1ms, 2ms, 3ms, 5ms, 7500us, 10ms, 15ms, 25ms, 50ms, 100ms, 250ms, 1s, 5s});

    void add(Duration sample);

    /// Each counts the samples above the bound before it, up to and including its own. The last has no bound.
    std::array<std::uint64_t, bounds.size() + 1> counts{};
    Duration sum{};
};

/// What has become of all runs since the daemon started. It holds nothing of any user's. Bound to the loop's thread.
class RunStatistics {
public:
    struct OnDevice {
        std::uint64_t ok = 0;
        std::uint64_t failed = 0;
        /// Of the runs that succeeded, and `upload` only of those that needed one.
        Histogram queue;
        Histogram upload;
        Histogram execution;
    };

    explicit RunStatistics(Scheduler& scheduler);

    const OnDevice& on(const KnownDevice& device) const;
    /// Runs that ended without a result, by reason.
    const std::map<std::string, std::uint64_t>& dropped() const { return dropped_; }

private:
    void record(const Attempt& attempt);

    std::map<DeviceId, OnDevice> devices_;
    /// Each starts at zero, so that a monitor sees its first increase.
    std::map<std::string, std::uint64_t> dropped_{
        {"abandoned", 0}, {"model_hangs", 0}, {"no_device", 0}, {"queue_full", 0}};
};

}  // namespace tpud
