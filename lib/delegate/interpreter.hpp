#pragma once

#include "lib/delegate/tflite_abi.hpp"
#include "lib/tensor/tensor.hpp"

namespace tpud::delegate {

/// One of the interpreter's tensors, found to be laid out as we expect. Valid only for the current call.
struct Operand {
    tflite::Tensor& tensor;
    TensorSpec spec;

    /// Outside text.
    std::string_view name() const { return tensor.name != nullptr ? tensor.name : ""; }
};

/// The tensor indices of a node, in the operator's order.
struct Wiring {
    static Wiring of(const tflite::Node& node);

    std::vector<int> inputs;
    std::vector<int> outputs;
};

/// A checked view of the interpreter that is calling. Its failures are thrown.
class Interpreter {
public:
    explicit Interpreter(tflite::Context* context) : context_(context) {}

    /// The indices of the nodes that run the custom operator `name`.
    std::vector<int> nodes_of(std::string_view name) const;
    /// Valid until the next replace().
    const tflite::Node& node(int index) const;
    void replace(int node, const tflite::Registration& registration, tflite::Delegate* delegate) const;

    std::vector<Operand> operands(std::span<const int> indices) const;
    void set_first_dimension(const Operand& operand, std::size_t length) const;

private:
    std::pair<const tflite::Node*, const tflite::Registration*> look_up(int node) const;
    Operand operand(int index) const;

    tflite::Context* context_;
};

}  // namespace tpud::delegate
