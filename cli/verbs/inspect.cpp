#include "cli/inference/wording.hpp"
#include "cli/terminal.hpp"
#include "cli/verbs.hpp"
#include "lib/base/file.hpp"
#include "lib/base/text.hpp"
#include "lib/model/describe.hpp"

namespace tpud::cli {
namespace {

using model::Model;

/// FlatBuffers' own limit. The daemon's is configurable, and lower.
constexpr std::size_t max_model_bytes = 2047 * MiB;

struct InspectArguments {
    std::string model;
};

std::optional<std::string> token_of(const Model& model) {
    if (!model.caching()) return std::nullopt;
    return fmt::format("{:#018x}", static_cast<std::uint64_t>(model.caching_token()));
}

void write_result(JsonWriter& json, const Model& model) {
    const auto write_tensor = [&](const model::GraphTensor& tensor) {
        json.field("name", tensor.name).field("dtype", tensor.type).field("shape", tensor.shape.dims());
        model::describe(json, tensor.quantization);
    };
    model::describe(json, model);
    json.key("graph_inputs").objects(model.graph().inputs, write_tensor);
    json.key("graph_outputs").objects(model.graph().outputs, write_tensor);
    json.field("sha256", to_hex(model.digest()))
        .field("hints_complete", model.hints_complete())
        .field("caching_token", token_of(model))
        .field("cached_parameter_bytes", model.cached_parameter_bytes())
        .field("streamed_parameter_bytes", model.main().parameter_bytes)
        .field("scratch_bytes", model.main().scratch_bytes)
        .field("bytes_sent", model.bytes_sent())
        .field("bytes_received", model.bytes_received());
}

std::string amount(std::size_t bytes) {
    const auto size = static_cast<double>(bytes);
    if (bytes < 10 * KiB) return counted(bytes, "byte");
    return bytes < MiB ? fmt::format("{:.0f} KiB", size / KiB) : fmt::format("{:.2f} MiB", size / MiB);
}

Row tensor_row(const std::string& role, const auto& tensor, std::string_view type, const Shape& shape) {
    Row row{role, type, to_string(shape)};
    row.emplace_back(tensor.quantization ? fmt::format("{:.6g}", tensor.quantization->scale) : "-");
    row.emplace_back(tensor.quantization ? std::to_string(tensor.quantization->zero_point) : "-");
    // Last, since converters make names of hundreds of characters.
    row.emplace_back(tensor.name);
    return row;
}

void print_tensors(std::string_view title, std::vector<Row> rows) {
    print_line();
    print_table({title, "TYPE", "SHAPE", "SCALE", "ZERO POINT", "NAME"}, std::move(rows));
}

void print_segment(const Model& model) {
    std::vector<Row> rows;
    const auto add = [&](std::string_view kind, std::size_t index, const model::TensorInfo& tensor, bool is_state) {
        const std::string role = fmt::format("{} {}{}", kind, index, is_state ? " (state)" : "");
        rows.push_back(tensor_row(role, tensor, name_of(tensor.spec.dtype), tensor.spec.shape));
    };
    for (std::size_t i = 0; const auto& input : model.inputs()) add("input", i++, input, input.is_state);
    for (std::size_t i = 0; const auto& output : model.outputs())
        add("output", i++, output, output.state_of.has_value());
    print_tensors("EDGE TPU", std::move(rows));
}

void print_graph(const model::Graph& graph) {
    std::vector<Row> rows;
    for (const auto& [kind, tensors] : {std::pair{"input", &graph.inputs}, {"output", &graph.outputs}}) {
        for (std::size_t i = 0; const model::GraphTensor& tensor : *tensors) {
            rows.push_back(tensor_row(fmt::format("{} {}", kind, i++), tensor, tensor.type, tensor.shape));
        }
    }
    print_tensors("WHOLE MODEL", std::move(rows));
}

void print_text(const Model& model) {
    std::vector<Row> rows{
        {"SHA-256", to_hex(model.digest())},
        {"Parameters", fmt::format("{} cached on the device, {} sent with each run",
                                   amount(model.cached_parameter_bytes()), amount(model.main().parameter_bytes))},
        {"Caching token", token_of(model).value_or("none")},
    };
    if (model.hints_complete()) {
        rows.push_back({"Each run", fmt::format("sends {}, receives {}", amount(model.bytes_sent()),
                                                amount(model.bytes_received()))});
    } else {
        rows.push_back({"Each run", {"cannot be run: its DMA hints are incomplete", Tone::Bad}});
    }
    const bool split = !model.cpu_operators().empty();
    rows.push_back({"CPU operators", split ? Cell(summarize_operators(model.cpu_operators()), Tone::Warning) : "none"});
    print_table({}, std::move(rows));
    print_segment(model);
    if (split) print_graph(model.graph());
}

std::shared_ptr<const Model> read_model(const std::string& path) {
    Bytes file = read_file(path, max_model_bytes);
    try {
        return Model::inspect(std::move(file));
    } catch (const Error& error) {
        throw error.within(fmt::format("cannot inspect {}", path));
    }
}

ExitCode inspect(Session& session, const InspectArguments& arguments) {
    const auto model = read_model(arguments.model);
    if (!session.print_if_json([&](JsonWriter& json) { write_result(json, *model); })) print_text(*model);
    return ExitCode::Done;
}

}  // namespace

void add_inspect(const Verbs& verbs) {
    const auto [command, arguments] = verbs.add("inspect", "Describe a compiled model; needs no daemon", inspect);
    command.option("MODEL", "", arguments.model, "A *_edgetpu.tflite file").required();
}

}  // namespace tpud::cli
