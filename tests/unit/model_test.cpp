#include "lib/model/model.hpp"

#include <doctest/doctest.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include <cstring>
#include <random>

#include "lib/base/file.hpp"
#include "tests/unit/refusal.hpp"

namespace tpud::model {
namespace {

using Json = nlohmann::json;

const char* const real_models = SOURCE_DIR "/../shared/coral/models";
const bool no_real_models = access(real_models, R_OK) != 0;

Bytes sample_file(const std::string& name) { return read_file(TEST_MODELS "/" + name, MiB); }
auto sample(const std::string& name) { return Model::parse(sample_file(name + "_edgetpu.tflite")); }
Bytes real_file(const std::string& name) { return read_file(fmt::format("{}/{}", real_models, name), 8 * MiB); }

Bytes unpacked(const Output& output, const Bytes& raw) {
    REQUIRE(raw.size() == output.layout.raw_bytes());
    Bytes tensor(output.spec.byte_size());
    output.layout.unpack(raw, tensor);
    return tensor;
}

Bytes prepared(const InputLayout& layout, const Bytes& tensor, Range range) {
    Bytes staging(layout.needs_staging(range) ? range.size : 0, 0xee);
    const ByteView bytes = layout.prepare(tensor, range, staging);
    return {bytes.begin(), bytes.end()};
}

/// Writes each step as a line, such as "input in0 0+192".
struct Narrator {
    const Model& model;

    static std::string dma(std::string_view what, std::string_view name, Range range) {
        return fmt::format("{} {} {}+{}", what, name, range.offset, range.size);
    }
    std::string operator()(step::Send send) const {
        return fmt::format("{} {}", send.tag == Tag::Instructions ? "instruction" : "parameter", send.bytes.size());
    }
    std::string operator()(step::SendInput send) const {
        return dma("input", model.inputs()[send.input].name, send.range);
    }
    std::string operator()(step::SendScratch send) const { return dma("scratch", "to_device", send.range); }
    std::string operator()(step::ReceiveScratch read) const { return dma("scratch", "from_device", read.range); }
    std::string operator()(step::ReceiveOutput read) const {
        return dma("output", model.outputs()[read.output].name, read.range);
    }
    std::string operator()(step::Fence /*fence*/) const { return "fence"; }
    std::string operator()(step::Completion done) const { return fmt::format("interrupt {}", done.interrupt); }
};

std::string script_of(const Model& model, const Executable& executable) {
    std::string text;
    for (const Step& step : executable.steps) text += std::visit(Narrator{model}, step) + "\n";
    return text;
}

/// The same, from the description that comes with a real model.
std::string script_of(const Json& executable) {
    std::string text;
    for (const Json& hint : executable["hints"]) {
        const std::string kind = hint.value("target", hint["kind"].get<std::string>());
        if (kind == "instruction") {
            text += "instruction " + executable["instruction_chunks"][hint["chunk"].get<std::size_t>()]["bytes"].dump();
        } else if (kind == "parameter" || kind == "interrupt") {
            text += kind + " " + hint[kind == "parameter" ? "size" : "number"].dump();
        } else if (kind == "fence") {
            text += kind;
        } else {
            text += Narrator::dma(kind, hint[kind == "scratch" ? "direction" : "name"].get<std::string>(),
                                  {hint["offset"], hint["size"]});
        }
        text += "\n";
    }
    return text;
}

void check_tensors(const auto& tensors, const Json& expected) {
    REQUIRE(tensors.size() >= expected.size());
    for (std::size_t i = 0; i < expected.size(); ++i) {
        CHECK(tensors[i].name == expected[i]["name"].get<std::string>());
        CHECK(name_of(tensors[i].spec.dtype) == expected[i]["dtype"].get<std::string>());
        CHECK(tensors[i].spec.shape == Shape(expected[i]["shape"].get<std::vector<std::int64_t>>()));
        CHECK(tensors[i].quantization == Quantization{expected[i]["scale"][0], expected[i]["zero_point"][0]});
    }
}

/// Does all that an executor would, with buffers of just the promised sizes, for a sanitizer to watch.
void play(const Model& model) {
    const auto within = [](Range range, std::size_t size) { REQUIRE((range.size > 0 && range.end() <= size)); };
    for (const Step& each : model.main().steps) {
        if (const auto* send = std::get_if<step::Send>(&each)) sha256(send->bytes);
        if (const auto* send = std::get_if<step::SendScratch>(&each)) within(send->range, model.main().scratch_bytes);
        if (const auto* read = std::get_if<step::ReceiveScratch>(&each))
            within(read->range, model.main().scratch_bytes);
        if (const auto* read = std::get_if<step::ReceiveOutput>(&each)) {
            within(read->range, model.outputs().at(read->output).layout.raw_bytes());
        }
        if (const auto* send = std::get_if<step::SendInput>(&each)) {
            const Input& input = model.inputs().at(send->input);
            within(send->range, input.layout.padded_bytes());
            prepared(input.layout, Bytes(input.spec.byte_size()), send->range);
        }
    }
    for (const Output& output : model.outputs()) {
        if (output.layout.raw_bytes() < MiB) unpacked(output, Bytes(output.layout.raw_bytes()));
    }
}

}  // namespace

TEST_CASE("hints become steps, in their order") {
    const auto model = sample("scratch");
    CHECK(script_of(*model, *model->caching()) == "instruction 256\nparameter 4096\ninterrupt 0\n");
    CHECK(script_of(*model, model->main()) ==
          "instruction 256\ninput in0 0+192\nscratch from_device 0+2048\nfence\ninstruction 256\n"
          "scratch to_device 0+2048\noutput out0 0+16\ninterrupt 0\n");
    CHECK(model->cached_parameter_bytes() == 4096);
    CHECK(model->bytes_sent() == 256 + 192 + 256 + 2048);
    CHECK(model->bytes_received() == 2048 + 16);
    CHECK_FALSE(model->main().needs_clean_scratch);
}

TEST_CASE("only a model that caches its parameters has a token") {
    CHECK(sample("together_a")->caching_token() == CachingToken{7});
    const auto alone = sample("stand_alone");
    CHECK(alone->caching_token() == CachingToken::None);
    CHECK(alone->cached_parameter_bytes() == 0);
    CHECK(alone->main().parameter_bytes == 4096);
}

TEST_CASE("the file, the custom options and the package are the same model") {
    const auto whole = sample("tiled");
    for (const char* form : {"tiled.options", "tiled.package"}) {
        const auto part = Model::parse(sample_file(form));
        CHECK(script_of(*part, part->main()) == script_of(*whole, whole->main()));
        CHECK(part->inputs()[0].spec == whole->inputs()[0].spec);
        CHECK(part->inputs()[1].quantization == Quantization{1.0F / 256, -3});
        CHECK(part->digest() == sha256(sample_file(form)));
    }
}

TEST_CASE("state outputs follow the operator's, and name their inputs") {
    const auto model = sample("stateful");
    REQUIRE(model->outputs().size() == 2);
    CHECK_FALSE(model->inputs()[0].is_state);
    CHECK(model->inputs()[1].is_state);
    CHECK_FALSE(model->outputs()[0].state_of);
    CHECK(model->outputs()[1].state_of == 1U);
    CHECK(model->outputs()[1].spec == model->inputs()[1].spec);
}

TEST_CASE("CPU operators are named, in running order") {
    CHECK(sample("detector")->cpu_operators() ==
          std::vector<std::string>{"DEQUANTIZE", "GELU", "TFLite_Detection_PostProcess"});
}

TEST_CASE("a model with incomplete hints can be described but not run") {
    CHECK_REFUSED(sample("incomplete"), "hints are incomplete");
    CHECK_FALSE(Model::inspect(sample_file("incomplete_edgetpu.tflite"))->hints_complete());
}

TEST_CASE("an input is copied only where it needs padding or a change of sign") {
    const Bytes tensor{1, 2, 3, 4, 5, 6, 7, 8};
    const InputLayout plain(1, 8, 16, SignFlip::None);
    CHECK(plain.prepare(tensor, {2, 6}, {}).data() == &tensor[2]);
    CHECK(prepared(plain, tensor, {6, 4}) == Bytes{7, 8, 0, 0});
    CHECK(prepared({1, 8, 16, SignFlip::Int8}, tensor, {6, 4}) == Bytes{0x87, 0x88, 0, 0});

    const InputLayout pieces(2, 4, 6, SignFlip::Int16);
    const Bytes whole{1, 0x82, 3, 0x84, 0, 0, 5, 0x86, 7, 0x88, 0, 0};
    for (std::size_t offset = 0; offset < whole.size(); ++offset) {
        for (Range range{offset, 1}; range.end() <= whole.size(); ++range.size) {
            CHECK(std::ranges::equal(prepared(pieces, tensor, range), range.of(ByteView(whole))));
        }
    }
}

TEST_CASE("outputs are gathered from tiles, slices and repeated executions") {
    for (const std::string name : {"classifier", "tiled", "sliced", "repeated", "stateful"}) {
        const auto model = sample(name);
        for (std::size_t i = 0; const Output& output : model->outputs()) {
            const std::string stem = fmt::format("{}.out{}", name, i++);
            CHECK_MESSAGE(unpacked(output, sample_file(stem + ".raw")) == sample_file(stem + ".bin"), stem);
        }
    }
    CHECK(sample("tiled")->outputs()[3].layout.is_verbatim());
    CHECK_FALSE(sample("classifier")->outputs()[0].layout.is_verbatim());
}

TEST_CASE("float32 and 16-bit layers are narrowed for a uint8 tensor") {
    const auto model = sample("narrowed");
    const auto raw = [](const auto& values) {
        Bytes bytes(sizeof(values));
        std::memcpy(bytes.data(), &values, sizeof(values));
        return bytes;
    };
    CHECK(unpacked(model->outputs()[0], raw(std::array{-100.0F, 0.0F, 1.9F, 1000.0F})) == Bytes{0, 10, 13, 255});
    CHECK(unpacked(model->outputs()[1], raw(std::array<std::int16_t, 4>{-5, 0, 200, 300})) == Bytes{0, 0, 200, 255});
}

TEST_CASE("a truncated model is refused, unless it lost only padding") {
    for (const char* name : {"detector_edgetpu.tflite", "detector.package", "detector.options"}) {
        const Bytes file = sample_file(name);
        for (auto end = file.end() - 16; end > file.begin() + 7; end -= 7) {
            CHECK_THROWS_AS(Model::parse({file.begin(), end}), Error);
        }
    }
}

TEST_CASE("a mutated model is either refused or safe to play") {
    std::mt19937 random(1);
    int refused = 0;
    int accepted = 0;
    for (const std::string name : {"tiled", "sliced", "scratch", "repeated", "stateful", "narrowed"}) {
        const Bytes original = sample_file(name + "_edgetpu.tflite");
        for (int round = 0; round < 3000; ++round) {
            Bytes file = original;
            for (auto changes = 1 + random() % 3; changes > 0; --changes) {
                std::uint8_t& byte = file[random() % file.size()];
                byte = static_cast<std::uint8_t>(random() % 2 == 0 ? random() : byte + random() % 9 - 4);
            }
            try {
                play(*Model::parse(file));
                ++accepted;
            } catch (const Error&) {
                ++refused;
            }
        }
    }
    CHECK(refused > 1000);
    CHECK(accepted > 1000);
}

TEST_CASE("real models agree with their descriptions and recorded outputs" * doctest::skip(no_real_models)) {
    for (const std::string name : {"conv_standalone", "deeplab_scratch", "lstm", "mobilenet_025", "mobilenet_050",
                                   "split_concat", "tracker_int8"}) {
        CAPTURE(name);
        const Json expected = Json::parse(real_file(name + ".json"));
        const auto model = Model::inspect(real_file(name + "_edgetpu.tflite"));
        CHECK(to_hex(model->digest()) == expected["sha256"].get<std::string>());
        CHECK(model->cpu_operators().size() == expected["operators"].size() - 1);
        CHECK(model->hints_complete() == (name != "lstm"));
        check_tensors(model->inputs(), expected["op_inputs"]);
        check_tensors(model->outputs(), expected["op_outputs"]);
        for (const Json& executable : expected["executables"]) {
            const bool caching = executable["type"] == "parameter_caching";
            CHECK(script_of(*model, caching ? model->caching().value() : model->main()) == script_of(executable));
        }

        // The recordings' device sent one running pattern, through every read of an inference.
        std::uint32_t position = 0;
        for (const Step& each : model->main().steps) {
            if (const auto* scratch = std::get_if<step::ReceiveScratch>(&each)) position += scratch->range.size;
            const auto* read = std::get_if<step::ReceiveOutput>(&each);
            if (read == nullptr) continue;
            Bytes raw(read->range.size);
            for (std::uint8_t& byte : raw) byte = ++position * 2654435761U >> 24;
            CHECK(unpacked(model->outputs()[read->output], raw) ==
                  real_file(fmt::format("../traces/outputs/{}.out{}.bin", name, read->output)));
        }
    }
}

TEST_CASE("real models with CPU operators are described by their segment" * doctest::skip(no_real_models)) {
    const auto ssd = Model::parse(real_file("ssd_v1_tail_edgetpu.tflite"));
    CHECK(ssd->cpu_operators() == std::vector<std::string>{"DEQUANTIZE", "DEQUANTIZE", "TFLite_Detection_PostProcess"});
    CHECK(to_string(ssd->inputs()[1].spec) == "uint8[1, 10, 10, 1024]");
    CHECK(to_string(ssd->outputs()[1].spec) == "uint8[1, 1917, 91]");

    const auto yamnet = Model::parse(real_file("yamnet_edgetpu.tflite"));
    CHECK(yamnet->graph().inputs[0].type == "float32");
    CHECK(yamnet->inputs()[0].spec.dtype == DType::Int8);
}

}  // namespace tpud::model
