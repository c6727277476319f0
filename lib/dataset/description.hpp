#pragma once

#include "lib/base/unique_fd.hpp"
#include "lib/dataset/dataset.hpp"
#include "lib/dataset/thread_pool.hpp"
#include "lib/rpc/json.hpp"

namespace tpud::dataset {

/// What a description refers to and cannot hold. Each may throw.
struct Resources {
    /// One of the `tensors` of a tensor_slices.
    std::function<Tensor(const Json&)> tensor;
    /// The file of a records or npy source.
    std::function<UniqueFd()> file;
    /// `threads` is at least 1, and may be absurd.
    std::function<std::shared_ptr<ThreadPool>(std::size_t threads)> pool;
};

/// Builds a dataset from a list of stages, source first: [{"op": "range", "stop": 6}, {"op": "skip", "count": 2}].
/// An error names the stage. It may wait for a disk.
DatasetPtr from_description(const Json& stages, const Resources& resources);

}  // namespace tpud::dataset
