#pragma once

#include "cli/verbs.hpp"

/// What initialize, shutdown, reset and set have in common.
namespace tpud::cli {

struct LifecycleArguments {
    std::vector<std::string> devices;
    double timeout_seconds = 60;
    bool force = false;
};

void declare_lifecycle(const options::Command& command, LifecycleArguments& arguments, const std::string& devices_help);
void declare_force(const options::Command& command, LifecycleArguments& arguments);

/// Makes the call, prints a line for each device, and fails unless `success` is true.
ExitCode run_lifecycle(Session& session, std::string_view method, const LifecycleArguments& arguments,
                       const std::function<void(JsonWriter&)>& more_params = {});

}  // namespace tpud::cli
