#pragma once

#include "lib/base/unique_fd.hpp"
#include "lib/dataset/dataset.hpp"

namespace tpud::dataset {

/// int64 scalars, as Python's range().
DatasetPtr range(std::int64_t start, std::int64_t stop, std::int64_t step = 1);

/// Element i has row i of each tensor.
DatasetPtr tensor_slices(std::vector<Tensor> tensors);

/// Bytes around a file's records.
struct Margins {
    std::uint64_t header = 0;
    std::uint64_t footer = 0;
};

/// Little-endian records of one size, from a regular file. The file's offset is neither used nor moved. Its size is
/// taken now: should it shrink, the elements that it has lost fail.
DatasetPtr records(UniqueFd file, const TensorSpec& record, Margins margins = {});

/// The rows of the array in a .npy file, streamed in the same way.
DatasetPtr npy_rows(UniqueFd file);

}  // namespace tpud::dataset
