#include "cli/verbs.hpp"
#include "cli/watch/dashboard.hpp"

namespace tpud::cli {
namespace {

struct TopArguments {
    double interval_seconds = 1;
};

ExitCode watch(Session& session, const TopArguments& arguments) {
    if (session.json) throw usage_error("top has no JSON form: use 'list', 'ps' or 'events' with --json");
    if (!terminal_extent() || ::isatty(STDIN_FILENO) == 0) return show_summary(session);

    Dashboard dashboard(session.socket);
    Screen screen;
    for (Instant due = now();;) {
        if (now() >= due) {
            dashboard.refresh();
            due = now() + from_seconds(arguments.interval_seconds);
        }
        const Extent extent = terminal_extent().value_or(Extent{});
        Screen::draw(dashboard.lines(extent), extent);

        const Screen::Input input = screen.wait(due);
        if (input == Screen::Input::Quit) return ExitCode::Done;
        if (input == Screen::Input::Up) dashboard.scroll(-1);
        if (input == Screen::Input::Down) dashboard.scroll(1);
    }
}

}  // namespace

void add_top(const Verbs& verbs) {
    const auto [command, arguments] = verbs.add("top", "Watch the devices, their clients and their events", watch);
    command.option("--interval", "SECONDS", arguments.interval_seconds, "The time between readings (1)")
        .range(0.05, 3600);
    command.footer("q quits, and the arrow keys scroll. Without a terminal it prints one summary.");
}

}  // namespace tpud::cli
