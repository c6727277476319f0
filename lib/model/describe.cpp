#include "lib/model/describe.hpp"

#include "lib/tensor/json_encode.hpp"

namespace tpud::model {
namespace {

void describe_tensor(JsonWriter& json, const TensorInfo& tensor, bool is_state) {
    json.field("name", tensor.name);
    encode_spec(json, tensor.spec);
    describe(json, tensor.quantization);
    json.field("state", is_state);
}

}  // namespace

void describe(JsonWriter& json, const Model& model) {
    json.key("inputs").objects(model.inputs(),
                               [&](const Input& input) { describe_tensor(json, input, input.is_state); });
    json.key("outputs").objects(model.outputs(), [&](const Output& output) {
        describe_tensor(json, output, output.state_of.has_value());
        if (output.state_of) json.field("state_of", *output.state_of);
    });
    json.field("cpu_operators", model.cpu_operators());
}

void describe(JsonWriter& json, const std::optional<Quantization>& quantization) {
    json.key("quantization");
    if (quantization) {
        json.object([&] { json.field("scale", quantization->scale).field("zero_point", quantization->zero_point); });
    } else {
        json.value(nullptr);
    }
}

}  // namespace tpud::model
