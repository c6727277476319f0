#include "cli/device_table.hpp"
#include "cli/verbs.hpp"

namespace tpud::cli {
namespace {

struct SimArguments {
    std::string device;
    std::string fault;
    std::optional<int> count;
    std::optional<double> celsius;
};

ExitCode inject(Session& session, const SimArguments& arguments) {
    const auto params = [&](JsonWriter& json) {
        json.field("device", arguments.device).field("fault", arguments.fault);
        json.field("count", arguments.count).field("celsius", arguments.celsius);
    };
    const client::Reply reply = session.daemon().call({"sim.inject", params}, long_patience);
    if (!session.print_if_json(reply)) {
        print_line({fmt::format("Injected {}; {} is ", arguments.fault, reply.result["name"].text()),
                    word(reply.result["state"]), "."});
    }
    return ExitCode::Done;
}

}  // namespace

void add_sim(const Verbs& verbs) {
    const auto [command, arguments] =
        verbs.group("sim", "Work with simulated devices").add("inject", "Make a simulated device misbehave", inject);
    command.option("DEVICE", "", arguments.device, "The device").required();
    command
        .option("FAULT", "", arguments.fault,
                "fail_initialize, fail_shutdown, hang, wedge, unplug, replug, overheat, bad_sensor, external or clear")
        .required();
    command.option("--count", "N", arguments.count, "How many starts, stops or runs it spoils (1)").range(0, 1e9);
    command.option("--celsius", "DEGREES", arguments.celsius, "The temperature, for overheat (101)").range(-40, 150);
}

}  // namespace tpud::cli
