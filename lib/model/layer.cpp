#include "lib/model/layer.hpp"

#include <cmath>
#include <map>
#include <utility>

#include "lib/base/error.hpp"
#include "lib/base/text.hpp"
#include "lib/model/copy_runs.hpp"
#include "lib/model/schema.hpp"

namespace tpud::model {
namespace {

constexpr std::string_view state_suffix = "_variable_output";

std::pair<DType, SignFlip> read_data_type(const Table& table) {
    switch (const auto type = table.scalar<std::int16_t>(schema::layer::data_type)) {
    case 0: return {DType::Uint8, SignFlip::None};
    case 1: return {DType::Int16, SignFlip::None};  // Unsigned on the device, but TensorFlow Lite calls it int16.
    case 2: return {DType::Int32, SignFlip::None};
    case 3: return {DType::Bfloat16, SignFlip::None};
    case 4: return {DType::Float16, SignFlip::None};
    case 5: return {DType::Float32, SignFlip::None};
    case 8: return {DType::Int8, SignFlip::Int8};
    case 9: return {DType::Int16, SignFlip::Int16};
    default: fail(Status::InvalidArgument, "its data type {} is unknown", type);
    }
}

std::optional<Quantization> read_numerics(const Table& numerics, DType dtype, SignFlip flip) {
    const auto scale = numerics.scalar<float>(schema::numerics::scale);
    const auto zero_point = numerics.scalar<std::int32_t>(schema::numerics::zero_point);
    if (!is_integer(dtype) || !std::isfinite(scale) || scale <= 0) return std::nullopt;
    // The package's zero point is that of the inverted form.
    const std::uint32_t bias = flip == SignFlip::None ? 0 : 1U << (8 * size_of(dtype) - 1);
    return Quantization{scale, static_cast<std::int32_t>(static_cast<std::uint32_t>(zero_point) - bias)};
}

std::int64_t positive(std::int64_t value, std::string_view what) {
    if (value < 1) fail(Status::InvalidArgument, "its {} is {}", what, value);
    return value;
}

Layer read_layer(const Table& table, const std::string& name) {
    namespace field = schema::layer;
    const auto [dtype, flip] = read_data_type(table);
    const std::int64_t y = positive(table.scalar<std::int32_t>(field::y), "height");
    const std::int64_t x = positive(table.scalar<std::int32_t>(field::x), "width");
    const std::int64_t z = positive(table.scalar<std::int32_t>(field::z), "depth");
    const std::int64_t pieces = positive(table.scalar<std::int32_t>(field::execution_count, 1), "execution count");
    const std::int64_t padded = positive(table.scalar<std::int32_t>(field::size_bytes), "size");
    if (std::cmp_greater(pieces * padded, max_working_bytes)) {
        fail(Status::ResourceExhausted, "its {} bytes are over the limit of {} MiB", pieces * padded,
             max_working_bytes / MiB);
    }

    auto box = table.table(field::shape).values<Interval>(schema::shape::dimensions);
    std::vector<std::int64_t> dims;
    dims.reserve(box.size());
    for (const Interval& axis : box) dims.push_back(positive(axis.length(), "length along one axis"));
    const TensorSpec piece{dtype, box.empty() ? Shape{1, y, x, z} : Shape(dims)};
    if (std::cmp_greater(piece.byte_size(), padded)) {
        fail(Status::InvalidArgument, "{} does not fit its {} bytes", to_string(piece), padded);
    }

    return {.table = table,
            .info = {name,
                     {dtype, pieces == 1 ? piece.shape : piece.shape.stacked(pieces)},
                     read_numerics(table.table(field::numerics), dtype, flip)},
            .flip = flip,
            .y = static_cast<std::size_t>(y),
            .x = static_cast<std::size_t>(x),
            .z = static_cast<std::size_t>(z),
            .box = std::move(box),
            .pieces = static_cast<std::size_t>(pieces),
            .piece_bytes = piece.byte_size(),
            .padded_piece_bytes = static_cast<std::size_t>(padded)};
}

/// The layer as the operator's tensor, if there is one, which is of type `dtype` and has as many elements.
TensorInfo describe(const Layer& layer, const GraphTensor* tensor, DType dtype) {
    if (tensor == nullptr) return layer.info;
    if (tensor->type != name_of(dtype) || tensor->shape.elements() != layer.info.spec.shape.elements()) {
        fail(Status::InvalidArgument, "it was compiled as {}, but the operator's tensor is {}{}",
             to_string(layer.info.spec), tensor->type, to_string(tensor->shape));
    }
    return {tensor->name, {dtype, tensor->shape}, tensor->quantization};
}

Narrowing narrowing_for(const Layer& layer, const GraphTensor* tensor) {
    if (tensor == nullptr || tensor->type != name_of(DType::Uint8) || layer.y != 1 || layer.x != 1) {
        return Narrowing::None;
    }
    const DType dtype = layer.info.spec.dtype;
    if (dtype == DType::Float32 && tensor->quantization) return Narrowing::FromFloat32;
    return dtype == DType::Int16 && layer.flip == SignFlip::None ? Narrowing::FromInt16 : Narrowing::None;
}

Input make_input(const Layer& layer, const GraphTensor* tensor) {
    return {describe(layer, tensor, layer.info.spec.dtype), false,
            InputLayout(layer.pieces, layer.piece_bytes, layer.padded_piece_bytes, layer.flip)};
}

Output make_output(const Layer& layer, const GraphTensor* tensor, Budget& budget) {
    const Narrowing narrowing = narrowing_for(layer, tensor);
    const TensorInfo info =
        describe(layer, tensor, narrowing == Narrowing::None ? layer.info.spec.dtype : DType::Uint8);
    return {info, std::nullopt,
            OutputLayout(layer.padded_bytes(), copy_runs(layer, budget),
                         {layer.flip, narrowing, info.quantization.value_or(Quantization{})})};
}

/// Builds an Interface, inputs first.
class InterfaceReader {
public:
    InterfaceReader(const std::optional<Signature>& signature, Budget& budget)
        : signature_(signature), budget_(budget) {}

    Interface read(const Table& executable) && {
        const std::vector<Table> inputs = executable.tables(schema::executable::inputs);
        if (signature_) check_count("input", inputs.size(), signature_->inputs.size());
        for (const Table& table : inputs) add(table, "input", &InterfaceReader::add_input);

        std::vector<Table> outputs;
        std::vector<Table> state;
        for (const Table& table : executable.tables(schema::executable::outputs)) {
            (state_of(table.text(schema::layer::name)) ? state : outputs).push_back(table);
        }
        if (signature_) check_count("output", outputs.size(), signature_->outputs.size());
        for (const Table& table : outputs) add(table, "output", &InterfaceReader::add_output);
        for (const Table& table : state) add(table, "output", &InterfaceReader::add_output);
        return std::move(result_);
    }

private:
    static void check_count(std::string_view kind, std::size_t layers, std::size_t tensors) {
        if (layers != tensors) {
            fail(Status::InvalidArgument, "the Edge TPU operator has {}, but was compiled with {}",
                 counted(tensors, kind), layers);
        }
    }

    void add(const Table& table, std::string_view kind, void (InterfaceReader::*add_layer)(const Layer&)) {
        const std::string name = table.text(schema::layer::name);
        try {
            budget_.spend(sizeof(Output));
            const Layer layer = read_layer(table, name);
            result_.padded_bytes += layer.padded_bytes();
            (this->*add_layer)(layer);
        } catch (const Error& error) {
            throw error.within(fmt::format("{} {}", kind, quote(name)));
        }
    }

    void add_input(const Layer& layer) {
        const std::size_t index = result_.inputs.size();
        input_by_state_name_.emplace(layer.info.name + std::string(state_suffix), index);
        result_.inputs.push_back(make_input(layer, signature_ ? &signature_->inputs[index] : nullptr));
        result_.input_layers.push_back(layer.info.name);
    }

    void add_output(const Layer& layer) {
        const std::optional<std::size_t> state = state_of(layer.info.name);
        const GraphTensor* tensor = signature_ && !state ? &signature_->outputs[result_.outputs.size()] : nullptr;
        Output output = make_output(layer, tensor, budget_);
        if (state) {
            Input& input = result_.inputs[*state];
            if (output.spec.dtype != input.spec.dtype || output.spec.byte_size() != input.spec.byte_size()) {
                fail(Status::InvalidArgument, "it is {}, but is the state of an input that is {}",
                     to_string(output.spec), to_string(input.spec));
            }
            input.is_state = true;
            output.state_of = state;
            output.spec = input.spec;
            output.quantization = input.quantization;
        }
        result_.outputs.push_back(std::move(output));
        result_.output_layers.push_back(layer.info.name);
    }

    std::optional<std::size_t> state_of(const std::string& output_name) const {
        const auto found = input_by_state_name_.find(output_name);
        return found != input_by_state_name_.end() ? std::optional(found->second) : std::nullopt;
    }

    const std::optional<Signature>& signature_;
    Budget& budget_;
    std::map<std::string, std::size_t> input_by_state_name_;
    Interface result_;
};

}  // namespace

Interface read_interface(const Table& executable, const std::optional<Signature>& signature, Budget& budget) {
    return InterfaceReader(signature, budget).read(executable);
}

}  // namespace tpud::model
