#pragma once

#include "lib/dataset/dataset.hpp"

namespace tpud::dataset {

DatasetPtr take(DatasetPtr input, std::uint64_t count);
DatasetPtr skip(DatasetPtr input, std::uint64_t count);

/// With no count, for ever. An empty dataset stays empty.
DatasetPtr repeat(DatasetPtr input, std::optional<std::uint64_t> count = {});

struct Shuffling {
    std::uint64_t seed = 0;
    /// Elements change places only within consecutive windows of this many. By default, within the whole dataset.
    std::optional<std::uint64_t> window;
    /// Each pass of a later repeat has an order of its own.
    bool each_pass = true;
};

/// The order depends on nothing but the arguments and the input's size.
DatasetPtr shuffle(DatasetPtr input, const Shuffling& how);

/// Stacks `size` elements into one. A batch fails if one of its elements does.
DatasetPtr batch(DatasetPtr input, std::int64_t size, bool drop_remainder = false);

/// As lib/tensor/convert.hpp, for one component or by default for all.
DatasetPtr cast(const DatasetPtr& input, DType dtype, std::optional<std::size_t> component = {});
DatasetPtr quantize(const DatasetPtr& input, DType dtype, Quantization quantization,
                    std::optional<std::size_t> component = {});

/// Starts threads of its own, 0 meaning one for each core, which compute `input` in parallel. Of two pools, the one
/// nearer the work does it.
DatasetPtr private_thread_pool(const DatasetPtr& input, std::size_t threads);

}  // namespace tpud::dataset
