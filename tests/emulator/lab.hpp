#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "lib/base/unique_fd.hpp"
#include "lib/runtime/event_loop.hpp"
#include "tests/emulator/device/program.hpp"
#include "tests/emulator/fields.hpp"

namespace tpud::emulator {

/// What all the sticks share: the clock, the trace, the known programs and the list of broken rules.
///
/// umockdev calls in on a thread of its own, so whoever touches the lab, a stick or a rig holds `lock()`.
class Lab {
public:
    /// An empty `trace_path` means no trace.
    Lab(EventLoop& loop, const std::string& trace_path);

    [[nodiscard]] std::unique_lock<std::recursive_mutex> lock() { return std::unique_lock(mutex_); }

    /// Runs `task` on the loop's thread, under the lock. It is finer than a Timer, and any thread may call it.
    void after(Duration delay, Task task);

    bool tracing() const { return static_cast<bool>(trace_); }
    void trace(const Fields& fields);

    void report_violation(std::string message);
    const std::vector<std::string>& violations() const { return violations_; }

    void load_model(const std::string& path);
    const std::deque<Program>& programs() const { return programs_; }

private:
    void run_due_tasks();
    void set_alarm();

    std::recursive_mutex mutex_;
    std::multimap<Instant, Task> tasks_;
    UniqueFd alarm_;
    FdWatch alarm_watch_;
    UniqueFd trace_;
    std::uint64_t traced_ = 0;
    std::vector<std::string> violations_;
    std::deque<Program> programs_;
    std::size_t models_ = 0;
};

}  // namespace tpud::emulator
