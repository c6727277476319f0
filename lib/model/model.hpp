#pragma once

#include <memory>
#include <optional>
#include <string>

#include "lib/base/sha256.hpp"
#include "lib/model/layout.hpp"
#include "lib/model/script.hpp"
#include "lib/tensor/tensor.hpp"

namespace tpud::model {

/// A model's inputs, outputs and scratch, as the device lays them out, may take this much together.
inline constexpr std::size_t max_working_bytes = 256 * MiB;

/// The version of Google's runtime whose models can be run.
inline constexpr std::int32_t newest_runtime_version = 14;

/// An input or output of the Edge TPU operator.
struct TensorInfo {
    /// Outside text, like every name in a model.
    std::string name;
    TensorSpec spec;
    /// By TensorFlow Lite's convention.
    std::optional<Quantization> quantization;
};

struct Input : TensorInfo {
    /// The caller carries it from one run to the next, from the output that names it.
    bool is_state = false;
    InputLayout layout;
};

struct Output : TensorInfo {
    /// For state: the input that takes this value in the next run.
    std::optional<std::size_t> state_of;
    OutputLayout layout;
};

/// A tensor of a TensorFlow Lite graph, whose type need not be one of ours.
struct GraphTensor {
    std::string name;
    std::string_view type;
    Shape shape;
    std::optional<Quantization> quantization;
};

/// The whole of a TensorFlow Lite model, as an interpreter shows it. Empty for the forms that have no graph.
struct Graph {
    std::vector<GraphTensor> inputs;
    std::vector<GraphTensor> outputs;
    /// In running order, such as "DEQUANTIZE".
    std::vector<std::string> cpu_operators;
};

/// Models compiled together share one, and can have their parameters on a device at once. It is only the file's word.
enum class CachingToken : std::uint64_t { None = 0 };

/// A compiled Edge TPU model, so thoroughly checked that running it needs no further checks. Immutable.
class Model {
public:
    /// Takes a *_edgetpu.tflite file, the Edge TPU operator's custom options, or the package inside those.
    /// Refuses, with the cause, whatever cannot be run.
    static std::shared_ptr<const Model> parse(Bytes file);

    /// For describing only: as parse(), but accepts a model whose hints are incomplete, and whose scripts stop early.
    static std::shared_ptr<const Model> inspect(Bytes file);

    /// Steps point into the model.
    Model(const Model&) = delete;
    Model& operator=(const Model&) = delete;

    /// Of the file as it was given.
    const Digest& digest() const { return digest_; }
    /// What keeping this object costs.
    std::size_t memory_bytes() const;

    /// In the operator's order. State outputs follow the operator's own.
    const std::vector<Input>& inputs() const { return inputs_; }
    const std::vector<Output>& outputs() const { return outputs_; }

    const Graph& graph() const { return graph_; }
    /// The operators that tpud does not run.
    const std::vector<std::string>& cpu_operators() const { return graph_.cpu_operators; }

    /// Puts the parameters on the device, for main() to find there. A stand-alone model has none.
    const std::optional<Executable>& caching() const { return caching_; }
    /// Runs one inference.
    const Executable& main() const { return main_; }

    /// None exactly when there is no caching(). Running such a model overwrites whatever a device had cached.
    CachingToken caching_token() const { return caching_token_; }
    std::size_t cached_parameter_bytes() const { return caching_ ? caching_->parameter_bytes : 0; }

    /// For each inference.
    std::size_t bytes_sent() const { return main_.bytes_sent; }
    std::size_t bytes_received() const { return main_.bytes_received; }

    /// Always true of a model from parse().
    bool hints_complete() const { return hints_complete_; }

private:
    explicit Model(Bytes file);

    Digest digest_;
    Bytes package_;
    Graph graph_;
    std::vector<Input> inputs_;
    std::vector<Output> outputs_;
    std::optional<Executable> caching_;
    Executable main_;
    CachingToken caching_token_ = CachingToken::None;
    bool hints_complete_ = true;
};

}  // namespace tpud::model
