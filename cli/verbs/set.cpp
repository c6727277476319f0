#include "cli/lifecycle.hpp"
#include "hal/types.hpp"

namespace tpud::cli {
namespace {

struct SetArguments {
    LifecycleArguments lifecycle;
    hal::Clock clock{};
};

ExitCode set(Session& session, const SetArguments& arguments) {
    return run_lifecycle(session, "devices.set", arguments.lifecycle,
                         [&](JsonWriter& json) { json.field("clock", arguments.clock); });
}

}  // namespace

void add_set(const Verbs& verbs) {
    const auto [command, arguments] = verbs.add("set", "Set and save the clock of devices", set);
    declare_lifecycle(command, arguments.lifecycle, "All that are present, if none is named");
    command
        .option("--clock", "LEVEL", arguments.clock, "low, medium, high or max; at max a stick gets too hot to touch")
        .required();
}

}  // namespace tpud::cli
