#include "cli/device_table.hpp"
#include "cli/verbs.hpp"
#include "cli/watch/process_table.hpp"
#include "cli/watch/watcher.hpp"

namespace tpud::cli {

ExitCode show_summary(Session& session) {
    if (session.json) {
        session.print_if_json(session.daemon().call({"status"}));
        return ExitCode::Done;
    }
    const Snapshot seen = take_snapshot(session.daemon());
    print_line(headline(seen));
    print_line();
    print_devices(seen.devices, seen.usage);
    print_concerns(seen.devices);
    for (const JsonView& warning : seen.status["warnings"].items())
        print_line({{"warn", Tone::Warning}, ": ", warning.text()});
    if (const std::vector<Row> processes = process_table(seen.usage, 80, 6); !processes.empty()) {
        print_line();
        for (const Row& line : processes) print_line(line);
    }
    return ExitCode::Done;
}

void add_status(const Verbs& verbs) {
    verbs.add("status", "Show a summary of the daemon, its devices and their users", show_summary);
}

}  // namespace tpud::cli
