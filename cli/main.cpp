#include <algorithm>

#include "cli/terminal.hpp"
#include "cli/verbs.hpp"

namespace tpud::cli {
namespace {

/// In the order of the help.
constexpr std::array all_verbs{
    // clang-format off
    add_status,
    add_list,
    add_initialize,
    add_shutdown,
    add_reset,
    add_set,
    add_forget,
    add_wait,
    add_health,
    add_events,
    add_ps,
    add_top,
    add_evict,
    add_metrics,
    add_doctor,
    add_firmware,
    add_inspect,
    add_run,
    add_bench,
    add_debug,
    add_exec,
    add_call,
    add_sim,
    // clang-format on
};

ExitCode run(Session& session, std::span<char*> words) {
    const options::CommandLine line("tpuctl", "Manages the accelerators of tpud. With no verb, shows a summary.");
    line.option("--socket", "PATH", session.socket, "The daemon's socket ($TPUD_SOCKET, or /run/tpud/tpud.sock)");
    line.flag("--json", session.json, "Print only the result or the error, as JSON");
    line.footer("Exit codes: 0 done, 1 failed, 2 usage, 3 no daemon, 4 not permitted, 5 timed out, 6 no such device.");

    session.words = words;
    Action chosen = show_summary;
    for (const auto add : all_verbs) add(Verbs(line, chosen));
    try {
        if (!line.parse(static_cast<int>(words.size()), words.data())) return ExitCode::Done;
    } catch (const Error& error) {
        // The parse may not have got as far as the flag.
        session.json = std::ranges::count(words, std::string_view("--json")) > 0;
        throw usage_error(error.message());
    }
    const ExitCode code = chosen(session);
    flush_output();
    return code;
}

}  // namespace
}  // namespace tpud::cli

int main(int argc, char** argv) {
    using namespace tpud;
    cli::Session session;
    try {
        return static_cast<int>(cli::run(session, {argv, static_cast<std::size_t>(argc)}));
    } catch (const Error& error) {
        return static_cast<int>(session.report(error));
    } catch (const std::exception&) {
        return static_cast<int>(session.report(Error::current()));
    }
}
