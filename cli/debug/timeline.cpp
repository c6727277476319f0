#include "cli/debug/timeline.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tpud::cli {
namespace {

/// Thread ids within a process. A client has only lanes.
constexpr int work_track = 1;
constexpr int state_track = 2;
constexpr int first_lane = 3;

}  // namespace

void Timeline::enter_state(const JsonView& device, const std::string& state, std::int64_t time) {
    Process& process = device_process(device);
    end_state(process, time);
    process.state = state;
}

void Timeline::end_state(Process& device, std::int64_t time) {
    if (device.state != "ready") add_span({device.pid, state_track}, device.state, {device.state_since, time});
    device.state_since = time;
}

void Timeline::add_run(const JsonView& run, std::string_view model) {
    const Span queue{run["queued_us"].integer(), run["began_us"].integer()};
    const Span upload{queue.to, run["uploaded_us"] ? run["uploaded_us"].integer() : queue.to};
    const Span work{upload.to, run["time_us"].integer()};
    const WriteMembers about = [&](JsonWriter& json) {
        json.field("model", model).field("device", run["device"]["name"].text());
        json.field("client", run["client"]["id"].integer());
    };
    const WriteMembers outcome = [&, outputs = run["outputs"].dump()](JsonWriter& json) {
        about(json);
        run["error"] ? json.field("error", run["error"].text()) : json.key("outputs").raw(outputs);
    };
    const auto draw = [&](Track waiting, Track working) {
        add_span(waiting, "queue", queue, about);
        if (run["uploaded_us"]) add_span(working, "upload", upload, about);
        add_span(working, run["error"] ? "failed run" : "run", work, outcome);
    };

    Process& device = device_process(run["device"]);
    draw(free_lane(device, "queue", queue), {device.pid, work_track});
    const Track request = free_lane(client_process(run["client"]), "request", {queue.from, work.to});
    draw(request, request);
}

void Timeline::add_notice(const JsonView& event) {
    add(
        {device_process(event["device"]).pid, state_track}, "i", event["type"].text(),
        [&](JsonWriter& json) { json.field("ts", event["time_us"].integer()).field("s", "p"); },
        [&](JsonWriter& json) {
            json.field("reason", event["reason"].text()).field("message", event["message"].text());
        });
}

void Timeline::add_gap(std::uint64_t dropped, std::int64_t time) {
    add(
        {0, 0}, "i", "dropped events", [&](JsonWriter& json) { json.field("ts", time).field("s", "g"); },
        [&](JsonWriter& json) { json.field("count", dropped); });
}

void Timeline::finish(std::int64_t time) {
    for (auto& [id, device] : devices_) end_state(device, time);
    flush();
}

Timeline::Process& Timeline::device_process(const JsonView& device) {
    Process& process = devices_[device["device_id"].integer()];
    if (process.pid != 0) return process;
    process.pid = ++processes_;
    add({process.pid, 0}, "M", "process_name", {}, [&](JsonWriter& json) {
        json.field("name", device["name"].text()).field("device_name", device["device_name"].text());
        json.field("device_id", device["device_id"].integer());
    });
    name_track({process.pid, work_track}, "work");
    name_track({process.pid, state_track}, "state");
    return process;
}

Timeline::Process& Timeline::client_process(const JsonView& client) {
    Process& process = clients_[client["id"].integer()];
    if (process.pid != 0) return process;
    process.pid = ++processes_;
    add({process.pid, 0}, "M", "process_name", {}, [&](JsonWriter& json) {
        json.field("name", fmt::format("client {}: {} (pid {}, uid {})", client["id"].integer(),
                                       client["process"].text_or("unknown"),
                                       client["pid"] ? client["pid"].dump() : "unknown", client["uid"].integer()));
    });
    return process;
}

Timeline::Track Timeline::free_lane(Process& process, std::string_view kind, Span span) {
    const auto free = std::ranges::find_if(process.lanes, [&](std::int64_t end) { return end <= span.from; });
    const auto index = static_cast<int>(free - process.lanes.begin());
    const Track track{process.pid, first_lane + index};
    if (free != process.lanes.end()) {
        *free = span.to;
    } else {
        process.lanes.push_back(span.to);
        name_track(track, fmt::format("{} {}", kind, index + 1));
    }
    return track;
}

void Timeline::name_track(Track track, std::string_view name) {
    add(track, "M", "thread_name", {}, [&](JsonWriter& json) { json.field("name", name); });
}

void Timeline::add_span(Track track, std::string_view name, Span span, const WriteMembers& args) {
    const std::int64_t length = std::max<std::int64_t>(span.to - span.from, 0);
    add(track, "X", name, [&](JsonWriter& json) { json.field("ts", span.from).field("dur", length); }, args);
}

void Timeline::add(Track track, std::string_view phase, std::string_view name, const WriteMembers& members,
                   const WriteMembers& args) {
    JsonWriter json;
    json.object([&] {
        json.field("name", name).field("ph", phase).field("pid", track.pid).field("tid", track.tid);
        if (members) members(json);
        if (args) json.key("args").object([&] { args(json); });
    });
    file_.add(json.text());
}

}  // namespace tpud::cli
