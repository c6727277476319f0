#pragma once

#include "lib/model/model.hpp"
#include "lib/model/table.hpp"
#include "lib/model/tflite.hpp"

namespace tpud::model {

/// The coordinates that a shape covers along one axis, both inclusive.
struct Interval {
    std::int32_t first;
    std::int32_t last;

    std::int64_t length() const { return std::int64_t{last} - first + 1; }
};

/// An input or output as the package describes it. Its sizes are positive, agree, and are within the limit.
struct Layer {
    Table table;
    /// As the package alone has it.
    TensorInfo info;
    SignFlip flip = SignFlip::None;
    std::size_t y = 0;
    std::size_t x = 0;
    std::size_t z = 0;
    /// Empty in models from older compilers.
    std::vector<Interval> box;
    /// A layer that is executed several times for each inference has a piece for each.
    std::size_t pieces = 0;
    std::size_t piece_bytes = 0;
    std::size_t padded_piece_bytes = 0;

    std::size_t element_bytes() const { return size_of(info.spec.dtype); }
    std::size_t padded_bytes() const { return pieces * padded_piece_bytes; }
};

struct Interface {
    std::vector<Input> inputs;
    std::vector<Output> outputs;
    /// The package's names for them, which hints use.
    std::vector<std::string> input_layers;
    std::vector<std::string> output_layers;
    std::size_t padded_bytes = 0;
};

/// An executable's layers, described as the operator's tensors if there is a signature.
Interface read_interface(const Table& executable, const std::optional<Signature>& signature, Budget& budget);

}  // namespace tpud::model
