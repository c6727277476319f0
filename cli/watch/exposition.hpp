#pragma once

#include "cli/watch/watcher.hpp"

namespace tpud::cli {

inline constexpr const char* exposition_type = "text/plain; version=0.0.4; charset=utf-8";

/// Prometheus's text format, from a snapshot whose extra is the result of `metrics.read`.
/// With none, it says only that the daemon is away.
std::string exposition(const std::optional<Snapshot>& seen);

}  // namespace tpud::cli
