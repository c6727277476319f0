#include "cli/debug/recorder.hpp"

#include <fmt/core.h>

#include "lib/tensor/json_decode.hpp"

namespace tpud::cli {
namespace {

recording::Device decode_device(const JsonView& device) {
    return {device["device_name"].text(), static_cast<std::int32_t>(device["device_id"].integer())};
}

recording::Output decode_output(const JsonView& encoded) {
    recording::Output output{decode_spec(encoded.json(), {"health"})};
    const JsonView health = encoded["health"];
    for (std::size_t i = 0; i < output.health.size(); ++i) {
        output.health.at(i) = static_cast<std::uint64_t>(health[enum_names<ValueClass>.at(i)].integer());
    }
    return output;
}

/// Names are neither required nor unique, so a part of the digest goes with one.
std::string label_of(const JsonView& model) {
    return fmt::format("{}@{:.12}", model["name"].text_or("model"), model["sha256"].text());
}

}  // namespace

Recorder::Recorder(const std::string& folder, const JsonView& subscription,
                   std::optional<std::uint64_t> most_executions)
    : files_(folder),
      timeline_(folder),
      most_executions_(most_executions),
      latest_time_(subscription["time_us"].integer()) {
    for (const JsonView& device : subscription["devices"].items()) {
        files_.add(decode_device(device));
        timeline_.enter_state(device, device["state"].text(), latest_time_);
    }
    timeline_.flush();
}

void Recorder::take(const JsonView& notification) {
    note_dropped(notification["dropped"]);
    for (const JsonView& event : notification["events"].items()) {
        if (full()) break;
        latest_time_ = std::max(latest_time_, event["time_us"].integer());
        files_.add(decode_device(event["device"]));
        const std::string type = event["type"].text();
        if (type == "run") {
            take_run(event);
        } else if (type == "state") {
            timeline_.enter_state(event["device"], event["state"].text(), event["time_us"].integer());
        } else {
            timeline_.add_notice(event);
        }
    }
    files_.flush();
    timeline_.flush();
}

void Recorder::take_run(const JsonView& run) {
    recording::Execution execution{.time = WallTime(std::chrono::microseconds(run["time_us"].integer())),
                                   .model = label_of(run["model"]),
                                   .device = decode_device(run["device"])};
    timeline_.add_run(run, execution.model);
    if (run["error"]) return;
    for (const JsonView& output : run["outputs"].items()) execution.outputs.push_back(decode_output(output));
    files_.add(execution);
    ++executions_;
}

void Recorder::note_dropped(const JsonView& total) {
    const auto count = static_cast<std::uint64_t>(total.integer());
    if (full() || count == dropped_) return;
    timeline_.add_gap(count - dropped_, latest_time_);
    dropped_ = count;
}

void Recorder::finish(const JsonView& farewell) {
    if (farewell) note_dropped(farewell["dropped"]);
    timeline_.finish(farewell && !full() ? farewell["time_us"].integer() : latest_time_);
}

}  // namespace tpud::cli
