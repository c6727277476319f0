#pragma once

#include <string>
#include <vector>

#include "lib/base/time.hpp"
#include "lib/tensor/health.hpp"

/// Each function makes one serialised DebugEvent.
namespace tpud::recording {

struct Device {
    std::string name;
    std::int32_t id = 0;
};

struct Output {
    TensorSpec spec;
    TensorHealth health{};
};

/// One run of a model. To TensorFlow's tools a model is a graph with a single operator.
struct Execution {
    WallTime time;
    std::string model;
    Device device;
    std::vector<Output> outputs;
};

std::string metadata_event(WallTime time, std::string_view run_id);
std::string device_event(WallTime time, const Device& device);

/// These two declare the model of an execution.
std::string graph_event(const Execution& execution);
std::string operator_event(const Execution& execution);

/// Has each output's type and health. The outputs are numbered from `first_tensor_id`.
std::string execution_event(const Execution& execution, std::int64_t first_tensor_id);
/// Has one output's type and shape, for which a health summary has no room.
std::string shape_event(const Execution& execution, std::size_t output);

}  // namespace tpud::recording
