#include "tests/emulator/lab.hpp"

#include <fcntl.h>
#include <sys/timerfd.h>

#include "lib/base/error.hpp"
#include "lib/base/file.hpp"
#include "lib/base/text.hpp"

namespace tpud::emulator {

Lab::Lab(EventLoop& loop, const std::string& trace_path)
    : alarm_(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)),
      alarm_watch_(loop, alarm_.get(), FdWatch::For::Readable, [this] { run_due_tasks(); }) {
    alarm_watch_.start();
    if (trace_path.empty()) return;
    trace_ = UniqueFd(::open(trace_path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    if (!trace_) fail_errno("cannot create the trace {}", quote(trace_path));
}

void Lab::after(Duration delay, Task task) {
    tasks_.emplace(now() + delay, std::move(task));
    set_alarm();
}

void Lab::run_due_tasks() {
    const auto held = lock();
    while (!tasks_.empty() && tasks_.begin()->first <= now()) tasks_.extract(tasks_.begin()).mapped()();
    set_alarm();
}

// Setting the alarm also clears an earlier expiry.
void Lab::set_alarm() {
    itimerspec when{};
    if (!tasks_.empty()) {
        const Duration due = tasks_.begin()->first.time_since_epoch();
        when.it_value = {.tv_sec = due / 1s, .tv_nsec = (due % 1s).count()};
    }
    if (::timerfd_settime(alarm_.get(), TFD_TIMER_ABSTIME, &when, nullptr) != 0) fail_errno("cannot set a timer");
}

void Lab::trace(const Fields& fields) {
    if (!tracing()) return;
    Fields line{{"seq", traced_++}};
    write_all(trace_.get(), "the trace", bytes_of(to_json_line(line += fields)));
}

void Lab::report_violation(std::string message) {
    fmt::print(stderr, "coral-emulator: the host broke a rule: {}\n", printable(message));
    violations_.push_back(std::move(message));
}

void Lab::load_model(const std::string& path) {
    const Bytes file = read_file(path, 1024 * MiB);
    try {
        for (Program& program : read_programs(file)) {
            program.model = models_;
            programs_.push_back(std::move(program));
        }
    } catch (const Error& error) {
        throw error.within(fmt::format("cannot load the model {}", quote(path)));
    }
    ++models_;
}

}  // namespace tpud::emulator
