#pragma once

#include "cli/inference/pixels.hpp"

namespace tpud::cli {

struct LoadedInput {
    Tensor tensor;
    bool from_image = false;
};

/// Makes a model's input of a raw, .npy, JPEG or PNG file, known by its contents. Thread-safe.
LoadedInput read_input(const std::string& path, const client::TensorInfo& input, const Normalization& normalization);

/// What TensorFlow Lite starts a state tensor with. It serves for any input whose values do not matter.
Tensor initial_value(const client::TensorInfo& input);

}  // namespace tpud::cli
