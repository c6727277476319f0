// The input is a model file in any of its three forms. What runs a model checks nothing more, so this holds an
// accepted one to every promise in model.hpp, script.hpp and layout.hpp.

#include "lib/model/model.hpp"

#include "lib/model/describe.hpp"
#include "lib/rpc/json_view.hpp"
#include "tests/fuzz/target.hpp"

namespace tpud::fuzz {
namespace {

using namespace model;

/// A few bytes can describe a tensor of 256 MiB. Larger ones than this are checked, but not copied.
constexpr std::size_t most_copied_bytes = 64 * KiB;

/// Follows a script as a driver would, and adds up what it moves.
struct Walk {
    const Model& model;
    const Executable& executable;
    std::size_t sent = 0;
    std::size_t received = 0;
    std::size_t completions = 0;

    static std::size_t size_within(Range range, std::size_t buffer) {
        require(range.size > 0 && range.size <= buffer && range.offset <= buffer - range.size,
                "a range is within its buffer, and not empty");
        return range.size;
    }

    void operator()(const step::Send& step) {
        require(!copy_of(step.bytes).empty(), "what is sent lies in the model, and is not empty");
        sent += step.bytes.size();
    }

    void operator()(const step::SendInput& step) {
        const Input& input = model.inputs().at(step.input);
        sent += size_within(step.range, input.layout.padded_bytes());
        if (input.layout.padded_bytes() > most_copied_bytes) return;
        const Bytes tensor(input.spec.byte_size());
        Bytes staging(input.layout.needs_staging(step.range) ? step.range.size : 0);
        require(copy_of(input.layout.prepare(tensor, step.range, staging)).size() == step.range.size,
                "an input fills its range");
    }

    void operator()(const step::ReceiveOutput& step) {
        received += size_within(step.range, model.outputs().at(step.output).layout.raw_bytes());
    }

    void operator()(const step::SendScratch& step) { sent += size_within(step.range, executable.scratch_bytes); }
    void operator()(const step::ReceiveScratch& step) { received += size_within(step.range, executable.scratch_bytes); }
    void operator()(const step::Fence& /*step*/) const {}

    void operator()(const step::Completion& step) {
        require(step.interrupt >= 0 && step.interrupt <= 3, "there are four interrupts");
        if (step.interrupt == 0) ++completions;
    }
};

void check_script(const Model& model, const Executable& executable) {
    Walk walk{model, executable};
    for (const Step& step : executable.steps) {
        require(walk.completions == 0, "nothing follows interrupt 0");
        std::visit(walk, step);
    }
    require(walk.completions == 1 || !model.hints_complete(), "a script ends with interrupt 0");
    require(walk.sent == executable.bytes_sent && walk.received == executable.bytes_received, "the totals are true");
    require(executable.scratch_bytes <= max_working_bytes, "scratch is within the limit");
}

void check_output(const Model& model, const Output& output) {
    const OutputLayout& layout = output.layout;
    require(layout.used_bytes() <= layout.raw_bytes(), "runs lie within the raw output");
    require(!layout.is_verbatim() || layout.raw_bytes() == output.spec.byte_size(), "a verbatim output is its tensor");
    if (output.state_of) {
        const Input& input = model.inputs().at(*output.state_of);
        require(input.is_state && input.spec == output.spec, "state can be fed back");
    }
    if (layout.raw_bytes() > most_copied_bytes || output.spec.byte_size() > most_copied_bytes) return;

    const Bytes raw(layout.raw_bytes(), 0x42);
    Bytes over_zeros(output.spec.byte_size(), 0);
    Bytes over_ones(output.spec.byte_size(), 0xff);
    layout.unpack(raw, over_zeros);
    layout.unpack(raw, over_ones);
    require(same(over_zeros, over_ones), "unpacking writes every byte");
}

}  // namespace

void test_one(ByteView input) {
    std::shared_ptr<const Model> model;
    if (!accepts([&] { model = Model::inspect(copy_of(input)); })) return;

    check_script(*model, model->main());
    if (model->caching()) check_script(*model, *model->caching());
    require(model->caching().has_value() == (model->caching_token() != CachingToken::None), "caching has a token");

    std::size_t working_bytes = model->main().scratch_bytes;
    for (const Input& each : model->inputs()) {
        require(each.spec.byte_size() <= each.layout.padded_bytes(), "an input is no larger than its layer");
        working_bytes += each.layout.padded_bytes();
    }
    for (const Output& each : model->outputs()) {
        check_output(*model, each);
        require(each.spec.byte_size() <= each.layout.raw_bytes(), "an output is no larger than its layer");
        working_bytes += each.layout.raw_bytes();
    }
    require(working_bytes <= max_working_bytes, "a run's memory is within the limit");

    JsonWriter json;
    json.object([&] { describe(json, *model); });
    require(JsonView::parse(json.text())["inputs"].items().size() == model->inputs().size(), "its description is JSON");
}

}  // namespace tpud::fuzz
