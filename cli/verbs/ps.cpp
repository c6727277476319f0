#include "cli/verbs.hpp"
#include "cli/watch/process_table.hpp"
#include "cli/watch/screen.hpp"

namespace tpud::cli {
namespace {

ExitCode show_processes(Session& session) {
    const client::Reply reply = session.daemon().call({"clients.list"});
    if (session.print_if_json(reply)) return ExitCode::Done;

    const std::optional<Extent> terminal = terminal_extent();
    const std::vector<Row> lines = process_table(reply.result, terminal ? terminal->columns : SIZE_MAX);
    for (const Row& line : lines) print_line(line);
    if (lines.empty()) print_line({no_clients});
    return ExitCode::Done;
}

}  // namespace

void add_ps(const Verbs& verbs) {
    verbs.add("ps", "List the clients, with their shares of device time over the last 10 s", show_processes);
}

}  // namespace tpud::cli
