#pragma once

#include "lib/model/model.hpp"
#include "lib/model/table.hpp"

namespace tpud::model {

/// The tensors of the Edge TPU operator, in its order.
struct Signature {
    std::vector<GraphTensor> inputs;
    std::vector<GraphTensor> outputs;
};

struct TfliteFile {
    Graph graph;
    Signature signature;
    /// The Edge TPU operator's, in the file.
    ByteView custom_options;
};

/// Refuses a file that does not have exactly one Edge TPU operator.
TfliteFile read_tflite(ByteView file, Budget& budget);

/// A built-in operator's name in TensorFlow Lite, such as "CONV_2D".
std::string builtin_operator_name(std::int32_t code);

}  // namespace tpud::model
