#pragma once

#include "lib/model/layer.hpp"

namespace tpud::model {

/// Whether the hints list every transfer. If not, the device asks for the rest as it runs.
bool has_complete_hints(const Table& executable);

/// Turns an executable's hints into steps, which point into its buffer.
Executable resolve_hints(const Table& executable, const Interface& interface);

}  // namespace tpud::model
