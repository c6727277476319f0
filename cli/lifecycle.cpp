#include "cli/lifecycle.hpp"

#include "cli/device_table.hpp"

namespace tpud::cli {
namespace {

void print_outcomes(const JsonView& result) {
    std::vector<Row> rows;
    for (const JsonView& device : result["devices"].items()) {
        const bool idle = device["success"].flag() && !device["changed"].flag();
        rows.push_back({device["name"].text(), word(device["state"]), {idle ? "(no change)" : "", Tone::Faint}});
    }
    print_table({}, std::move(rows));
    if (result["message"]) print_line({result["message"].text()});

    const bool success = result["success"].flag();
    print_line({"success: ", success ? Cell("true", Tone::Good) : Cell("false", Tone::Bad)});
    for (const JsonView& device : result["devices"].items()) {
        if (const JsonView error = device["error"]) complain(error["message"].text(), error["hint"].text());
    }
    if (result["warning"]) complain(result["warning"].text());
}

}  // namespace

void declare_lifecycle(const options::Command& command, LifecycleArguments& arguments,
                       const std::string& devices_help) {
    command.option("DEVICE", "", arguments.devices, devices_help);
    command.option("--timeout", "SECONDS", arguments.timeout_seconds, "How long to wait; 0 is without limit (60)")
        .range(0, 86400);
}

void declare_force(const options::Command& command, LifecycleArguments& arguments) {
    command.flag("--force", arguments.force, "Do not wait for a stalled run");
}

ExitCode run_lifecycle(Session& session, std::string_view method, const LifecycleArguments& arguments,
                       const std::function<void(JsonWriter&)>& more_params) {
    const auto params = [&](JsonWriter& json) {
        write_devices(json, arguments.devices);
        json.field("timeout_seconds", arguments.timeout_seconds);
        if (arguments.force) json.field("force", true);
        if (more_params) more_params(json);
    };
    const Duration patience = client::Client::patience_for(from_seconds(arguments.timeout_seconds), 2s);
    const client::Reply reply = session.daemon().call({method, params}, patience);
    if (!session.print_if_json(reply)) print_outcomes(reply.result);
    return exit_code_of(reply.result);
}

}  // namespace tpud::cli
