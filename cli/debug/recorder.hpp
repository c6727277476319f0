#pragma once

#include "cli/debug/timeline.hpp"
#include "lib/recording/file_set.hpp"

namespace tpud::cli {

/// Writes what `debug.subscribe` sends into a new recording, whose files are valid between any two calls.
class Recorder {
public:
    /// `subscription` is that method's result. Events after the `most_executions`th run are left out.
    Recorder(const std::string& folder, const JsonView& subscription, std::optional<std::uint64_t> most_executions);

    void take(const JsonView& notification);
    /// `farewell` is the result of `debug.unsubscribe`, or null if the daemon has gone.
    void finish(const JsonView& farewell);

    bool full() const { return executions_ == most_executions_; }
    std::size_t devices() const { return files_.devices(); }
    std::uint64_t executions() const { return executions_; }
    std::uint64_t dropped() const { return dropped_; }

private:
    void take_run(const JsonView& run);
    void note_dropped(const JsonView& total);

    recording::FileSetWriter files_;
    Timeline timeline_;
    std::optional<std::uint64_t> most_executions_;
    std::uint64_t executions_ = 0;
    std::uint64_t dropped_ = 0;
    std::int64_t latest_time_;
};

}  // namespace tpud::cli
