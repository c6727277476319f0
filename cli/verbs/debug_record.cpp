#include <csignal>

#include "cli/debug/recorder.hpp"
#include "cli/terminal.hpp"
#include "cli/verbs.hpp"

namespace tpud::cli {
namespace {

struct RecordArguments {
    std::string folder;
    std::vector<std::string> devices;
    std::optional<double> seconds;
    std::optional<std::uint64_t> count;
};

/// The longest that a signal goes unnoticed.
constexpr Duration signal_delay = 100ms;

volatile std::sig_atomic_t asked_to_stop = 0;

void catch_signals() {
    struct sigaction action{};
    action.sa_handler = [](int) { asked_to_stop = 1; };
    action.sa_flags = SA_RESTART;
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
        struct sigaction inherited{};
        ::sigaction(signal, nullptr, &inherited);
        // nohup must keep its effect.
        if (signal != SIGHUP || inherited.sa_handler != SIG_IGN) ::sigaction(signal, &action, nullptr);
    }
}

/// Returns the result of `debug.unsubscribe`.
JsonView record_until(Instant end, client::Client& daemon, Recorder& recorder) {
    while (asked_to_stop == 0 && !recorder.full() && now() < end) {
        if (const auto batch = daemon.next_notification(std::min(end, now() + signal_delay)))
            recorder.take(batch->result);
    }
    JsonView farewell = daemon.call({"debug.unsubscribe"}).result;
    while (const auto batch = daemon.next_notification(now())) recorder.take(batch->result);
    return farewell;
}

void summarise(const Session& session, const std::string& folder, const Recorder& recorder) {
    const auto write = [&](JsonWriter& json) {
        json.field("folder", folder).field("devices", recorder.devices());
        json.field("executions", recorder.executions()).field("dropped", recorder.dropped());
    };
    if (session.print_if_json(write)) return;
    print_line(
        {fmt::format("Recorded {} on {} in {}; ", counted(recorder.executions(), "execution"),
                     counted(recorder.devices(), "device"), folder),
         {counted(recorder.dropped(), "event") + " dropped", recorder.dropped() > 0 ? Tone::Warning : Tone::Plain},
         "."});
}

ExitCode record(Session& session, const RecordArguments& arguments) {
    catch_signals();
    const JsonView subscription =
        session.daemon()
            .call({"debug.subscribe", [&](JsonWriter& json) { write_devices(json, arguments.devices); }})
            .result;
    Recorder recorder(arguments.folder, subscription, arguments.count);
    if (!session.json) {
        print_line({fmt::format("Recording {} runs on {}. Ctrl-C stops.",
                                subscription["all_users"].flag() ? "all" : "this user's",
                                counted(recorder.devices(), "device"))});
        flush_output();
    }

    try {
        const Instant end = arguments.seconds ? now() + from_seconds(*arguments.seconds) : Instant::max();
        recorder.finish(record_until(end, session.daemon(), recorder));
    } catch (const Error& error) {
        if (error.reason() == client::no_daemon) recorder.finish({});
        throw error.within(fmt::format("the recording in {} ends early", arguments.folder));
    }
    summarise(session, arguments.folder, recorder);
    return ExitCode::Done;
}

}  // namespace

void add_debug_record(const Verbs& verbs) {
    const auto [command, arguments] = verbs.add("record", "Record runs and resets, until Ctrl-C", record);
    command.option("DIR", "", arguments.folder, "A folder for the recording").required();
    command.option("DEVICE", "", arguments.devices, "The devices to record (all)");
    command.option("--seconds", "SECONDS", arguments.seconds, "Stop after this long").range(0, 1e9);
    command.option("--count", "N", arguments.count, "Stop after this many runs").range(1, 1e15);
}

}  // namespace tpud::cli
