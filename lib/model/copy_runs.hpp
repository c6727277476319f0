#pragma once

#include "lib/model/layer.hpp"

namespace tpud::model {

/// Where an output's elements lie in its raw bytes, in the tensor's order and in as few runs as will do.
/// Refuses a layout that reaches outside those bytes, or that does not give every element exactly once.
std::vector<CopyRun> copy_runs(const Layer& layer, Budget& budget);

}  // namespace tpud::model
