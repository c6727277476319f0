#pragma once

#include "cli/inference/job.hpp"
#include "cli/session.hpp"

namespace tpud::cli {

/// Runs a model with one input on every file, across all devices, and reports the results in order.
///
/// A file that cannot be used is reported in its turn, and makes the result `Failed`. A failure of the daemon or the
/// devices would only repeat, so it ends the batch.
ExitCode run_batch(Job& job, bool json);

}  // namespace tpud::cli
