#pragma once

#include "lib/client/model.hpp"
#include "lib/options/command_line.hpp"

namespace tpud::cli {

/// What to run and where: the arguments that `run` and `bench` share.
struct Target {
    std::string model;
    std::vector<std::string> devices;
    double timeout_seconds = to_seconds(client::RunOptions().timeout);

    void declare(const options::Command& command);

    client::RunOptions run_options() const { return {devices, from_seconds(timeout_seconds)}; }

    /// How many devices would take a run now. At least 1, since the daemon explains best why there are none.
    std::size_t count_ready(client::Client& daemon) const;
};

}  // namespace tpud::cli
