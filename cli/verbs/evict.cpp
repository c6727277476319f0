#include <charconv>
#include <limits>

#include "cli/verbs.hpp"
#include "cli/watch/process_table.hpp"

namespace tpud::cli {
namespace {

ExitCode evict(Session& session, const std::string& who) {
    const bool by_number = who.starts_with(client_prefix);
    const std::int64_t largest = by_number ? std::int64_t{1} << 53 : std::numeric_limits<pid_t>::max();
    const char* last = who.data() + who.size();
    std::int64_t number = 0;
    if (std::from_chars(who.data() + (by_number ? 1 : 0), last, number).ptr != last || number < 1 || number > largest) {
        throw usage_error(fmt::format("evict takes a PID as 'tpuctl ps' shows it, not {}", quote(who)));
    }
    const client::Reply reply = session.daemon().call(
        {"clients.evict", [&](JsonWriter& json) { json.field(by_number ? "client" : "pid", number); }});
    if (session.print_if_json(reply)) return ExitCode::Done;

    const auto connections = static_cast<std::size_t>(reply.result["connections"].integer());
    print_line({fmt::format("Evicted {} ({}): closed {}.", reply.result["process"].text_or("a client"), who,
                            counted(connections, "connection"))});
    return ExitCode::Done;
}

}  // namespace

void add_evict(const Verbs& verbs) {
    const auto [command, who] = verbs.add("evict", "Disconnect a client, and cancel its waiting work", evict);
    command.option("PID", "", who, "From the first column of 'tpuctl ps'").required();
}

}  // namespace tpud::cli
