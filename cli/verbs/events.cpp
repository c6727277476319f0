#include "cli/device_table.hpp"
#include "cli/verbs.hpp"

namespace tpud::cli {
namespace {

struct EventsArguments {
    bool follow = false;
    std::optional<int> limit;
};

void print_event(const JsonView& event) {
    std::string readings;
    if (event["type"].text() == "fault" && event["temperature_celsius"]) {
        readings = fmt::format(" (at {:.1f} °C, clock {})", event["temperature_celsius"].number(),
                               event["clock"].text_or("off"));
    }
    print_line({{event["time"].text(), Tone::Faint},
                fmt::format("  {:<6} {:<8} ", event["device"].text_or("-"), event["type"].text()),
                message_of(event),
                readings});
}

ExitCode show_events(Session& session, const EventsArguments& arguments) {
    const client::Reply recent =
        session.daemon().call({arguments.follow ? "events.subscribe" : "events.list",
                               [&](JsonWriter& json) { json.field("limit", arguments.limit); }});
    if (!arguments.follow && session.print_if_json(recent)) return ExitCode::Done;

    const auto show = [&](const JsonView& event) { session.json ? print_json(event.dump()) : print_event(event); };
    for (const JsonView& event : recent.result["events"].items()) show(event);
    while (arguments.follow) {
        flush_output();
        if (const auto event = session.daemon().next_notification(now() + client::Client::endless_patience))
            show(event->result);
    }
    return ExitCode::Done;
}

}  // namespace

void add_events(const Verbs& verbs) {
    const auto [command, arguments] = verbs.add("events", "Show what has happened to the devices", show_events);
    command.flag("-f,--follow", arguments.follow, "Keep printing new events; with --json, one object a line");
    command.option("-n,--limit", "N", arguments.limit, "Only the latest N").range(0, 1e9);
}

}  // namespace tpud::cli
