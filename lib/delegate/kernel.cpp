#include "lib/delegate/kernel.hpp"

#include <algorithm>

#include "lib/base/text.hpp"
#include "lib/model/layout.hpp"

namespace tpud::delegate {
namespace {

using client::TensorInfo;
using model::Narrowing;

[[noreturn]] void mismatch(const Operand& operand, const TensorInfo& layer) {
    throw Error(Status::InvalidArgument,
                fmt::format("tensor {} is {}, but the model was compiled for {}", quote(operand.name()),
                            to_string(operand.spec), to_string(layer.spec)),
                "", "only the first dimension can be resized, and it must be the same for all inputs");
}

void check_counts(const Wiring& wiring, const RemoteModel::Signature& signature) {
    const auto outputs = static_cast<std::size_t>(std::ranges::count(signature.outputs, false, &TensorInfo::state));
    if (wiring.inputs.size() == signature.inputs.size() && wiring.outputs.size() == outputs) return;
    fail(Status::InvalidArgument, "the Edge TPU operator has {} and {}, but was compiled with {} and {}",
         counted(wiring.inputs.size(), "input"), counted(wiring.outputs.size(), "output"), signature.inputs.size(),
         outputs);
}

/// How many inferences the inputs hold.
std::size_t count_rows(const std::vector<Operand>& inputs, const std::vector<TensorInfo>& layers) {
    if (inputs.empty()) return 1;
    const std::size_t rows = std::max<std::size_t>(inputs[0].tensor.bytes / layers[0].spec.byte_size(), 1);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
        const auto& [tensor, spec] = inputs[i];
        const bool stacked = rows == 1 || (spec.shape.rank() > 0 && std::cmp_equal(spec.shape[0], rows));
        if (!stacked || spec.dtype != layers[i].spec.dtype || tensor.bytes != rows * layers[i].spec.byte_size()) {
            mismatch(inputs[i], layers[i]);
        }
        if (layers[i].state && !tensor.is_variable) {
            fail(Status::InvalidArgument, "tensor {} holds the model's state, but is not a variable",
                 quote(inputs[i].name()));
        }
    }
    return rows;
}

/// The daemon sees only the compiled layers, so an output that the graph wants narrowed is narrowed here.
Narrowing narrowing_for(const Operand& output, const TensorInfo& layer) {
    if (output.spec.dtype == layer.spec.dtype) return Narrowing::None;
    if (output.spec.dtype == DType::Uint8) {
        if (layer.spec.dtype == DType::Float32 && output.tensor.scale > 0) return Narrowing::FromFloat32;
        if (layer.spec.dtype == DType::Int16) return Narrowing::FromInt16;
    }
    mismatch(output, layer);
}

void fit_output(const Interpreter& interpreter, const Operand& output, const TensorInfo& layer, std::size_t rows) {
    narrowing_for(output, layer);
    const Shape& shape = output.spec.shape;
    const std::size_t elements = rows * layer.spec.shape.elements();
    if (shape.elements() == elements) return;
    const std::size_t in_a_row = shape.rank() > 0 ? shape.row().elements() : 0;
    if (in_a_row == 0 || layer.spec.shape.elements() % in_a_row != 0) mismatch(output, layer);
    interpreter.set_first_dimension(output, elements / in_a_row);
}

MutableByteView row_of(const Operand& operand, const TensorInfo& layer, std::size_t row) {
    const std::size_t size = layer.spec.shape.elements() * size_of(operand.spec.dtype);
    if (operand.tensor.data == nullptr || (row + 1) * size > operand.tensor.bytes) {
        fail(Status::FailedPrecondition, "tensor {} has not been allocated", quote(operand.name()));
    }
    return {operand.tensor.data + row * size, size};
}

void store(const Tensor& result, const TensorInfo& layer, const Operand& operand, std::size_t row) {
    // The interpreter allocates no output that nothing reads.
    if (operand.tensor.data == nullptr) return;
    if (result.spec != layer.spec) fail(Status::Internal, "tpud gave {} for {}", to_string(result.spec), layer.name);
    const model::OutputLayout layout(result.bytes.size(), {{0, static_cast<std::uint32_t>(result.bytes.size())}},
                                     {.narrowing = narrowing_for(operand, layer),
                                      .quantization = {operand.tensor.scale, operand.tensor.zero_point}});
    layout.unpack(result.bytes, row_of(operand, layer, row));
}

}  // namespace

void Kernel::bind(Wiring wiring, Target target) {
    wiring_ = std::move(wiring);
    target_ = std::move(target);
}

void Kernel::prepare(const Interpreter& interpreter) {
    const std::vector<Operand> outputs = interpreter.operands(wiring_.outputs);
    // The interpreter does not tell us the file's name, and this is the next best for listings.
    if (!model_) model_.emplace(target_, custom_options_, outputs.empty() ? "" : printable(outputs.front().name()));
    const RemoteModel::Signature& layers = model_->signature();
    check_counts(wiring_, layers);
    const std::size_t rows = count_rows(interpreter.operands(wiring_.inputs), layers.inputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) fit_output(interpreter, outputs[i], layers.outputs[i], rows);
}

void Kernel::invoke(const Interpreter& interpreter) {
    if (!model_) fail(Status::FailedPrecondition, "the Edge TPU operator has not been prepared");
    const RemoteModel::Signature& layers = model_->signature();
    check_counts(wiring_, layers);
    const std::vector<Operand> inputs = interpreter.operands(wiring_.inputs);
    const std::vector<Operand> outputs = interpreter.operands(wiring_.outputs);

    const auto lend = [&](std::size_t row) {
        std::vector<Tensor> tensors;
        tensors.reserve(inputs.size());
        for (std::size_t i = 0; i < inputs.size(); ++i) {
            tensors.push_back({layers.inputs[i].spec, row_of(inputs[i], layers.inputs[i], row)});
        }
        return tensors;
    };
    const auto take = [&](std::size_t row, const std::vector<Tensor>& results) {
        for (std::size_t i = 0; i < layers.outputs.size(); ++i) {
            const TensorInfo& layer = layers.outputs[i];
            store(results.at(i), layer, layer.state_of ? inputs.at(*layer.state_of) : outputs.at(i), row);
        }
    };
    model_->run({count_rows(inputs, layers.inputs), lend, take});
}

}  // namespace tpud::delegate
