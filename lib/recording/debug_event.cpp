#include "lib/recording/debug_event.hpp"

#include <protozero/pbf_writer.hpp>

#include <algorithm>
#include <numeric>

#include "lib/base/version.hpp"
#include "lib/recording/schema.hpp"

namespace tpud::recording {
namespace {

using protozero::pbf_writer;

constexpr std::string_view operator_name = "run";
/// What TensorFlow puts in a summary for a tensor that is not part of a graph.
constexpr double no_tensor_id = -1;

/// TensorFlow's DataType.
std::int32_t code_of(DType dtype) {
    constexpr std::array<std::int32_t, enum_names<DType>.size()> codes{10, 4, 6, 5, 3, 9, 19, 14, 1, 2};
    return codes.at(static_cast<std::size_t>(dtype));
}

void add_text(pbf_writer& message, schema::Tag tag, std::string_view text) {
    message.add_string(tag, text.data(), text.size());
}

std::string event(WallTime time, schema::Tag kind, const auto& write_fields) {
    std::string bytes;
    pbf_writer outer(bytes);
    outer.add_double(schema::DebugEvent::wall_time, to_seconds(time.time_since_epoch()));
    {
        pbf_writer inner(outer, kind);
        write_fields(inner);
    }
    return bytes;
}

void add_summary(pbf_writer& message, schema::Tag tag, const std::vector<double>& values) {
    pbf_writer tensor(message, tag);
    tensor.add_enum(schema::TensorProto::dtype, code_of(DType::Float64));
    {
        pbf_writer shape(tensor, schema::TensorProto::tensor_shape);
        pbf_writer(shape, schema::TensorShapeProto::dim)
            .add_int64(schema::TensorShapeProto::dim_size, std::ssize(values));
    }
    tensor.add_packed_double(schema::TensorProto::tensor_content, values.begin(), values.end());
}

void append_type_and_size(std::vector<double>& summary, const TensorSpec& spec) {
    summary.push_back(code_of(spec.dtype));
    summary.push_back(static_cast<double>(spec.shape.rank()));
    summary.push_back(static_cast<double>(spec.shape.elements()));
}

std::vector<double> health_summary(const Output& output, const Device& device) {
    std::vector<double> summary{no_tensor_id, static_cast<double>(device.id)};
    append_type_and_size(summary, output.spec);
    for (const std::uint64_t count : output.health) summary.push_back(static_cast<double>(count));
    return summary;
}

std::vector<double> shape_summary(const TensorSpec& spec) {
    std::vector<double> summary{no_tensor_id};
    append_type_and_size(summary, spec);
    for (const std::int64_t dim : spec.shape.dims().last(std::min(spec.shape.rank(), schema::Mode::shape_dims))) {
        summary.push_back(static_cast<double>(dim));
    }
    summary.resize(schema::Mode::shape_length);
    return summary;
}

}  // namespace

std::string metadata_event(WallTime time, std::string_view run_id) {
    return event(time, schema::DebugEvent::debug_metadata, [&](pbf_writer& message) {
        add_text(message, schema::DebugMetadata::tensorflow_version, "tpud " + std::string(version()));
        add_text(message, schema::DebugMetadata::file_version, "debug.Event:1");
        add_text(message, schema::DebugMetadata::tfdbg_run_id, run_id);
    });
}

std::string device_event(WallTime time, const Device& device) {
    return event(time, schema::DebugEvent::debugged_device, [&](pbf_writer& message) {
        add_text(message, schema::DebuggedDevice::device_name, device.name);
        message.add_int32(schema::DebuggedDevice::device_id, device.id);
    });
}

std::string graph_event(const Execution& execution) {
    return event(execution.time, schema::DebugEvent::debugged_graph, [&](pbf_writer& message) {
        add_text(message, schema::DebuggedGraph::graph_id, execution.model);
        add_text(message, schema::DebuggedGraph::graph_name, execution.model);
    });
}

std::string operator_event(const Execution& execution) {
    using Field = schema::GraphOpCreation;
    return event(execution.time, schema::DebugEvent::graph_op_creation, [&](pbf_writer& message) {
        add_text(message, Field::op_type, execution.model);
        add_text(message, Field::op_name, operator_name);
        add_text(message, Field::graph_name, execution.model);
        add_text(message, Field::graph_id, execution.model);
        message.add_int32(Field::num_outputs, static_cast<std::int32_t>(execution.outputs.size()));
        std::vector<std::int32_t> ids(execution.outputs.size());
        std::iota(ids.begin(), ids.end(), 0);
        message.add_packed_int32(Field::output_tensor_ids, ids.begin(), ids.end());
    });
}

std::string execution_event(const Execution& execution, std::int64_t first_tensor_id) {
    using Field = schema::Execution;
    std::vector<std::int64_t> tensor_ids(execution.outputs.size());
    std::iota(tensor_ids.begin(), tensor_ids.end(), first_tensor_id);
    const std::vector<std::int32_t> device_ids(execution.outputs.size(), execution.device.id);

    return event(execution.time, schema::DebugEvent::execution, [&](pbf_writer& message) {
        add_text(message, Field::op_type, execution.model);
        message.add_int32(Field::num_outputs, static_cast<std::int32_t>(execution.outputs.size()));
        add_text(message, Field::graph_id, execution.model);
        message.add_packed_int64(Field::output_tensor_ids, tensor_ids.begin(), tensor_ids.end());
        message.add_enum(Field::tensor_debug_mode, schema::Mode::full_health);
        for (const Output& output : execution.outputs) {
            add_summary(message, Field::tensor_protos, health_summary(output, execution.device));
        }
        message.add_packed_int32(Field::output_tensor_device_ids, device_ids.begin(), device_ids.end());
    });
}

std::string shape_event(const Execution& execution, std::size_t output) {
    using Field = schema::GraphExecutionTrace;
    return event(execution.time, schema::DebugEvent::graph_execution_trace, [&](pbf_writer& message) {
        add_text(message, Field::tfdbg_context_id, execution.model);
        add_text(message, Field::op_name, operator_name);
        message.add_int32(Field::output_slot, static_cast<std::int32_t>(output));
        message.add_enum(Field::tensor_debug_mode, schema::Mode::shape);
        add_summary(message, Field::tensor_proto, shape_summary(execution.outputs.at(output).spec));
        add_text(message, Field::device_name, execution.device.name);
    });
}

}  // namespace tpud::recording
