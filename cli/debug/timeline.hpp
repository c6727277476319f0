#pragma once

#include <map>

#include "lib/recording/timeline_file.hpp"
#include "lib/rpc/json_view.hpp"
#include "lib/rpc/json_writer.hpp"

namespace tpud::cli {

/// Lays the daemon's debug events out as a Chrome trace, in which each device and each client is a process.
/// Times are microseconds since 1970.
class Timeline {
public:
    explicit Timeline(const std::string& folder) : file_(folder) {}

    /// `device` has the three names. A span is drawn for each state but `ready`.
    void enter_state(const JsonView& device, const std::string& state, std::int64_t time);
    void add_run(const JsonView& run, std::string_view model);
    /// A fault, a reset or a change of clock.
    void add_notice(const JsonView& event);
    void add_gap(std::uint64_t dropped, std::int64_t time);

    /// Ends the spans that are open.
    void finish(std::int64_t time);
    void flush() { file_.flush(); }

private:
    using WriteMembers = std::function<void(JsonWriter&)>;

    struct Span {
        std::int64_t from;
        std::int64_t to;
    };

    struct Track {
        int pid;
        int tid;
    };

    struct Process {
        int pid = 0;
        /// Spans on one track must not overlap, so requests are spread over lanes. This is when each falls free.
        std::vector<std::int64_t> lanes;
        std::string state = "ready";
        std::int64_t state_since = 0;
    };

    Process& device_process(const JsonView& device);
    Process& client_process(const JsonView& client);
    Track free_lane(Process& process, std::string_view kind, Span span);
    void end_state(Process& device, std::int64_t time);

    void name_track(Track track, std::string_view name);
    void add_span(Track track, std::string_view name, Span span, const WriteMembers& args = {});
    void add(Track track, std::string_view phase, std::string_view name, const WriteMembers& members,
             const WriteMembers& args);

    recording::TimelineWriter file_;
    std::map<std::int64_t, Process> devices_;
    std::map<std::int64_t, Process> clients_;
    int processes_ = 0;
};

}  // namespace tpud::cli
