#include <algorithm>
#include <thread>

#include "cli/device_table.hpp"
#include "cli/verbs.hpp"
#include "hal/types.hpp"

namespace tpud::cli {
namespace {

constexpr Duration reconnect_interval = 50ms;

struct WaitArguments {
    std::vector<std::string> devices;
    hal::State state = hal::State::Ready;
    std::optional<int> count;
    double timeout_seconds = 60;
};

/// What is still lacking, or nothing once the wait is over.
std::string shortfall(const WaitArguments& wanted, std::vector<JsonView> devices) {
    const auto named = [&](const JsonView& device) {
        return std::ranges::any_of(wanted.devices, [&](const std::string& name) { return is_called(device, name); });
    };
    const auto is = [](hal::State state) {
        return [state](const JsonView& device) { return device["state"].text() == name_of(state); };
    };
    if (!wanted.devices.empty()) {
        std::erase_if(devices, std::not_fn(named));
    } else if (wanted.state != hal::State::Missing) {
        std::erase_if(devices, is(hal::State::Missing));
    }

    for (const std::string& name : wanted.devices) {
        const auto has_name = [&](const JsonView& device) { return is_called(device, name); };
        if (!wanted.count && std::ranges::none_of(devices, has_name)) return "no device is called " + quote(name);
    }
    if (devices.empty()) return "there are no devices";
    const auto needed = wanted.count ? *wanted.count : std::ssize(devices);
    const auto reached = std::ranges::count_if(devices, is(wanted.state));
    return reached >= needed ? "" : fmt::format("{} of {} are {}", reached, needed, name_of(wanted.state));
}

Error timed_out(const WaitArguments& arguments, std::string_view cause, std::string hint = {}) {
    return {Status::DeadlineExceeded, fmt::format("wait: after {} s, {}", arguments.timeout_seconds, cause), "",
            std::move(hint)};
}

client::Reply wait_on_daemon(client::Client daemon, const WaitArguments& arguments, Instant deadline) {
    const auto patience = [&] { return std::max<Duration>(deadline - now(), 2s); };
    daemon.call({"events.subscribe", [](JsonWriter& json) { json.field("limit", 0); }}, patience());
    for (;;) {
        client::Reply list = daemon.call({"devices.list"}, patience());
        const std::string lacking = shortfall(arguments, list.result["devices"].items());
        if (lacking.empty()) return list;
        if (now() >= deadline || !daemon.next_notification(deadline)) throw timed_out(arguments, lacking);
        // One look covers a whole burst of events.
        while (now() < deadline && daemon.next_notification(now())) continue;
    }
}

ExitCode wait(Session& session, const WaitArguments& arguments) {
    const Instant deadline = now() + from_seconds(arguments.timeout_seconds);
    for (;; std::this_thread::sleep_for(reconnect_interval)) {
        try {
            session.print_if_json(wait_on_daemon(client::Client(session.socket), arguments, deadline));
            return ExitCode::Done;
        } catch (const Error& error) {
            if (error.reason() != client::no_daemon) throw;
            if (now() >= deadline) throw timed_out(arguments, error.message(), error.hint());
        }
    }
}

}  // namespace

void add_wait(const Verbs& verbs) {
    const auto [command, arguments] = verbs.add("wait", "Wait for the daemon, and for devices to reach a state", wait);
    command.option("DEVICE", "", arguments.devices, "All that are present, and at least one, if none is named");
    command.option("--state", "STATE", arguments.state, "The state to wait for (ready)");
    command.option("--count", "N", arguments.count, "Any N of the devices will do").range(1, 1024);
    command.option("--timeout", "SECONDS", arguments.timeout_seconds, "When to give up; 0 only looks (60)")
        .range(0, 1e8);
}

}  // namespace tpud::cli
