#pragma once

#include <map>

#include "cli/inference/target.hpp"

namespace tpud::cli {

/// Where the time of a run goes. `Other` is the socket, the copies and the scheduling of the processes.
enum class Phase { Total, Queue, Upload, Device, Other };

constexpr auto names_of(Phase) { return names("total", "queue", "upload", "device", "other"); }

using Sample = std::array<Duration, enum_names<Phase>.size()>;

/// The runs of a benchmark.
struct Measurement {
    std::vector<Sample> samples;
    std::map<std::string, std::size_t> runs_by_device;
    Duration elapsed{};
    /// Not among the samples: unless the model was there already, it includes the upload.
    Sample first_run{};
    std::vector<std::string> cpu_operators;

    double rate() const { return static_cast<double>(samples.size()) / to_seconds(elapsed); }
};

struct Distribution {
    Duration mean, p50, p90, p99, max;
};

/// There is at least one sample.
Distribution distribution_of(const std::vector<Sample>& samples, Phase phase);

/// Has `clients` connections each run the model over and over, until the count or the time is reached.
Measurement measure(const std::string& socket, const Target& target, std::size_t clients, std::size_t count,
                    Duration time);

}  // namespace tpud::cli
