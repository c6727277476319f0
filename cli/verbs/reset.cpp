#include "cli/lifecycle.hpp"

namespace tpud::cli {
namespace {

struct ResetArguments {
    LifecycleArguments lifecycle;
    bool all = false;
};

ExitCode reset(Session& session, const ResetArguments& arguments) {
    LifecycleArguments chosen = arguments.lifecycle;
    if (arguments.all != chosen.devices.empty()) throw usage_error("reset takes either the devices or --all");
    if (arguments.all) {
        for (const JsonView& device : list_devices(session.daemon())) {
            if (device["adopted"].flag() && device["state"].text() != "missing")
                chosen.devices.push_back(device["name"].text());
        }
    }
    if (chosen.devices.empty()) {
        throw Error(Status::FailedPrecondition, "reset: tpud is using no device", "not_initialized",
                    "run 'tpuctl initialize'");
    }
    return run_lifecycle(session, "reset", chosen);
}

}  // namespace

void add_reset(const Verbs& verbs) {
    const auto [command, arguments] =
        verbs.add("reset", "Restart devices, keeping their clients and their work", reset);
    declare_lifecycle(command, arguments.lifecycle, "The devices");
    declare_force(command, arguments.lifecycle);
    command.flag("--all", arguments.all, "Every device that tpud is using");
}

}  // namespace tpud::cli
