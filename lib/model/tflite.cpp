#include "lib/model/tflite.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "lib/base/error.hpp"

namespace tpud::model {
namespace {

// Field ids, a namespace for each table of the schema.
namespace root {
constexpr int operator_codes = 1, subgraphs = 2, buffers = 4;
}
namespace subgraph {
constexpr int tensors = 0, inputs = 1, outputs = 2, operators = 3;
}
namespace tensor {
constexpr int shape = 0, type = 1, name = 3, quantization = 4;
}
namespace op {
constexpr int opcode_index = 0, inputs = 1, outputs = 2, custom_options = 5;
}
namespace opcode {
constexpr int old_builtin_code = 0, custom_code = 1, builtin_code = 3;
}
namespace quantization {
constexpr int scale = 2, zero_point = 3;
}
namespace buffer {
constexpr int data = 0;
}

constexpr std::int32_t custom_operator = 32;
constexpr std::string_view edge_tpu_operator = "edgetpu-custom-op";

constexpr auto tensor_types =
    names("float32", "float16", "int32", "uint8", "int64", "string", "bool", "int16", "complex64", "int8", "float64",
          "complex128", "uint64", "resource", "variant", "uint32", "uint16", "int4", "bfloat16");

const Table& entry(const std::vector<Table>& tables, std::int64_t index, std::string_view what) {
    if (index < 0 || std::cmp_greater_equal(index, tables.size())) {
        fail(Status::InvalidArgument, "the model refers to {} {}, and has only {}", what, index, tables.size());
    }
    return tables[static_cast<std::size_t>(index)];
}

std::string operator_name(const Table& code) {
    const std::int32_t builtin = std::max<std::int32_t>(code.scalar<std::int8_t>(opcode::old_builtin_code),
                                                        code.scalar<std::int32_t>(opcode::builtin_code));
    return builtin == custom_operator ? code.text(opcode::custom_code) : builtin_operator_name(builtin);
}

/// Only quantisation of a whole tensor counts: a scale for each channel is for weights.
std::optional<Quantization> read_quantization(const Table& table) {
    const auto scales = table.values<float>(quantization::scale);
    const auto zero_points = table.values<std::int64_t>(quantization::zero_point);
    const std::int64_t zero_point = zero_points.empty() ? 0 : zero_points[0];
    if (scales.size() != 1 || !std::isfinite(scales[0]) || scales[0] <= 0 || !std::in_range<std::int32_t>(zero_point)) {
        return std::nullopt;
    }
    return Quantization{scales[0], static_cast<std::int32_t>(zero_point)};
}

std::vector<GraphTensor> read_tensors(const std::vector<Table>& all, const Table& user, int field, Budget& budget) {
    std::vector<GraphTensor> tensors;
    for (const std::int32_t index : user.values<std::int32_t>(field)) {
        budget.spend(sizeof(GraphTensor));
        const Table& table = entry(all, index, "tensor");
        const auto type = table.scalar<std::uint8_t>(tensor::type);
        const auto dims = table.values<std::int32_t>(tensor::shape);
        tensors.push_back({.name = table.text(tensor::name),
                           .type = type < tensor_types.size() ? tensor_types[type] : "unknown",
                           .shape = Shape(std::vector<std::int64_t>(dims.begin(), dims.end())),
                           .quantization = read_quantization(table.table(tensor::quantization))});
    }
    return tensors;
}

}  // namespace

TfliteFile read_tflite(ByteView file, Budget& budget) {
    const Table model = Table::root(file, "the TensorFlow Lite file", budget);
    const std::vector<Table> codes = model.tables(root::operator_codes);
    const std::vector<Table> subgraphs = model.tables(root::subgraphs);
    // Only an interpreter needs these weights, but a file that has lost some is not whole.
    for (const Table& weights : model.tables(root::buffers)) weights.bytes(buffer::data);

    TfliteFile result;
    std::size_t found = 0;
    for (const Table& graph : subgraphs) {
        const std::vector<Table> tensors = graph.tables(subgraph::tensors);
        for (const Table& node : graph.tables(subgraph::operators)) {
            std::string name =
                operator_name(entry(codes, node.scalar<std::uint32_t>(op::opcode_index), "operator code"));
            if (name != edge_tpu_operator) {
                result.graph.cpu_operators.push_back(std::move(name));
            } else if (++found == 1) {
                result.signature = {read_tensors(tensors, node, op::inputs, budget),
                                    read_tensors(tensors, node, op::outputs, budget)};
                result.custom_options = node.bytes(op::custom_options);
            }
        }
        if (&graph == &subgraphs.front()) {
            result.graph.inputs = read_tensors(tensors, graph, subgraph::inputs, budget);
            result.graph.outputs = read_tensors(tensors, graph, subgraph::outputs, budget);
        }
    }

    if (found == 0) {
        throw Error(Status::InvalidArgument, "the TensorFlow Lite model is not compiled for the Edge TPU",
                    "not_compiled", "run edgetpu_compiler on it, and use the *_edgetpu.tflite file that it writes");
    }
    if (found > 1) {
        throw Error(Status::Unimplemented,
                    fmt::format("the model has {} Edge TPU operators, and can be loaded whole only with one", found),
                    "several_segments", "run it in a TensorFlow Lite interpreter, through 'tpuctl exec'");
    }
    return result;
}

}  // namespace tpud::model
