#pragma once

#include <cstdint>

/// The field numbers that we use of TensorFlow's debug_event.proto and tensor.proto.
namespace tpud::recording::schema {

using Tag = std::uint32_t;

struct DebugEvent {
    static constexpr Tag wall_time = 1, debug_metadata = 3, graph_op_creation = 7, debugged_graph = 8, execution = 9,
                         graph_execution_trace = 10, debugged_device = 12;
};

struct DebugMetadata {
    static constexpr Tag tensorflow_version = 1, file_version = 2, tfdbg_run_id = 3;
};

struct DebuggedDevice {
    static constexpr Tag device_name = 1, device_id = 2;
};

struct DebuggedGraph {
    static constexpr Tag graph_id = 1, graph_name = 2;
};

struct GraphOpCreation {
    static constexpr Tag op_type = 1, op_name = 2, graph_name = 3, graph_id = 4, num_outputs = 7, output_tensor_ids = 9;
};

struct Execution {
    static constexpr Tag op_type = 1, num_outputs = 2, graph_id = 3, input_tensor_ids = 4, output_tensor_ids = 5,
                         tensor_debug_mode = 6, tensor_protos = 7, output_tensor_device_ids = 9;
};

struct GraphExecutionTrace {
    static constexpr Tag tfdbg_context_id = 1, op_name = 2, output_slot = 3, tensor_debug_mode = 4, tensor_proto = 5,
                         device_name = 6;
};

struct TensorProto {
    static constexpr Tag dtype = 1, tensor_shape = 2, tensor_content = 4;
};

struct TensorShapeProto {
    static constexpr Tag dim = 2, dim_size = 1;
};

/// Values of `tensor_debug_mode`. A summary is a vector of doubles.
struct Mode {
    /// Tensor id, device id, dtype, rank, elements, and the counts of -inf, +inf, NaN, negative, zero and positive.
    static constexpr std::int32_t full_health = 4;
    static constexpr std::size_t full_health_length = 11, full_health_device = 1;
    /// Tensor id, dtype, rank, elements, and the last six dimensions.
    static constexpr std::int32_t shape = 5;
    static constexpr std::size_t shape_length = 10, shape_dims = 6;
};

}  // namespace tpud::recording::schema
