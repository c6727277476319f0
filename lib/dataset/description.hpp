#pragma once

#include "lib/base/unique_fd.hpp"
#include "lib/dataset/dataset.hpp"
#include "lib/rpc/json.hpp"

namespace tpud::dataset {

/// What a description calls for, so that its caller can fetch it or refuse it before anything is built.
struct Needs {
    /// The `tensors` of a tensor_slices, still encoded. They point into the description.
    std::vector<const Json*> tensors;
    bool file = false;
    /// The number of threads in each pool.
    std::vector<std::size_t> pools;
};

struct Inputs {
    std::vector<Tensor> tensors;
    UniqueFd file;
};

/// A description is a list of stages, source first: [{"op": "range", "stop": 6}, {"op": "skip", "count": 2}].
/// Errors name the stage. This one is quick.
Needs needs_of(const Json& stages);

/// This one starts threads, and may wait for a disk.
DatasetPtr from_description(const Json& stages, Inputs inputs);

}  // namespace tpud::dataset
