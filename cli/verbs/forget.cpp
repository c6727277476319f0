#include "cli/terminal.hpp"
#include "cli/verbs.hpp"

namespace tpud::cli {
namespace {

using Names = std::vector<std::string>;

ExitCode forget(Session& session, const Names& devices) {
    const client::Reply reply = session.daemon().call(
        {"devices.forget", [&](JsonWriter& json) { write_devices(json, devices); }}, long_patience);
    if (session.print_if_json(reply)) return ExitCode::Done;

    print_line({"Forgot " + join(devices) + "."});
    if (const JsonView warning = reply.result["warning"]) complain(warning.text());
    return ExitCode::Done;
}

}  // namespace

void add_forget(const Verbs& verbs) {
    const auto [command, devices] = verbs.add("forget", "Drop missing devices, with their names and settings", forget);
    command.option("DEVICE", "", devices, "The devices").required();
}

}  // namespace tpud::cli
