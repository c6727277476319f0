#include "cli/device_table.hpp"
#include "cli/terminal.hpp"
#include "cli/verbs.hpp"

namespace tpud::cli {

ExitCode show_summary(Session& session) {
    const client::Reply status = session.daemon().call({"status"});
    if (session.print_if_json(status)) return ExitCode::Done;

    const JsonView& counts = status.result;
    const auto count = [&](std::string_view key) { return static_cast<std::size_t>(counts[key].integer()); };
    print_line({{"tpud " + counts["version"].text(), Tone::Heading},
                fmt::format(": {}, {} ready, {}", counted(count("devices"), "device"), count("ready"),
                            counted(count("clients") - 1, "other client"))});
    print_line();

    const std::vector<JsonView> devices = session.daemon().call({"devices.list"}).result["devices"].items();
    print_devices(devices);
    print_concerns(devices);
    for (const JsonView& warning : counts["warnings"].items())
        print_line({{"warn", Tone::Warning}, ": ", warning.text()});
    return ExitCode::Done;
}

void add_status(const Verbs& verbs) {
    verbs.add("status", "Show a summary of the daemon and its devices", show_summary);
}

}  // namespace tpud::cli
