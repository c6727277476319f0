#include "daemon/memory/tensor_exchange.hpp"
#include "daemon/methods/methods.hpp"
#include "daemon/scheduler/scheduler.hpp"
#include "lib/base/text.hpp"
#include "lib/model/describe.hpp"

namespace tpud {
namespace {

using Type = Param::Type;
using Need = Param::Need;

constexpr Param model_param{"model", Type::String, Need::Required, "A handle from `model.load`"};

void describe(JsonWriter& json, const LoadedModel& loaded) {
    json.field("model", loaded.handle).field("name", loaded.name).field("sha256", to_hex(loaded.model->digest()));
    model::describe(json, *loaded.model);
}

void check_inputs(const model::Model& model, const std::vector<Tensor>& inputs) {
    if (inputs.size() != model.inputs().size()) {
        fail(Status::InvalidArgument, "the model takes {}, not {}", counted(model.inputs().size(), "input"),
             inputs.size());
    }
    for (std::size_t i = 0; i < inputs.size(); ++i) {
        const TensorSpec& wanted = model.inputs()[i].spec;
        const TensorSpec& given = inputs[i].spec;
        // One element of a dataset has no batch dimension, and lacks nothing without it.
        const bool unbatched = given.dtype == wanted.dtype && given.shape.rank() + 1 == wanted.shape.rank() &&
                               given.shape.stacked(1) == wanted.shape;
        if (given == wanted || unbatched) continue;
        fail(Status::InvalidArgument, "input {} ({}) must be {}, not {}", i, quote(model.inputs()[i].name),
             to_string(wanted), to_string(given));
    }
}

void prepare_job(Run& run, std::vector<Tensor> inputs, SharedMemory& shared) {
    const std::shared_ptr<const model::Model>& model = run.loaded->model;
    check_inputs(*model, inputs);
    hal::Job job{.model = model, .user = run.peer.user, .inputs = std::move(inputs)};
    for (const model::Output& output : model->outputs()) {
        memory::BlankTensor blank = shared.allocate(run.peer.user, output.spec);
        job.outputs.push_back(blank.bytes);
        run.outputs.push_back(std::move(blank.tensor));
    }
    job.outputs_owner = std::make_shared<std::vector<Tensor>>(run.outputs);
    run.job = std::make_shared<const hal::Job>(std::move(job));
}

void reply_with_outputs(TensorExchange& tensors, Call& call, Encoding encoding, const Attempt& attempt) {
    const auto write = [count = attempt.run.outputs.size(), device = attempt.device.names.name,
                        simulated = attempt.device.driver.identity().simulated,
                        queued = attempt.report.began - attempt.run.submitted,
                        upload = attempt.report.upload.value_or(0s), execution = attempt.report.execution](
                           JsonWriter& json, const TensorExchange::WriteTensor& write_tensor) {
        const auto microseconds = [](Duration time) {
            return std::chrono::ceil<std::chrono::microseconds>(time).count();
        };
        json.key("outputs").array([&] {
            for (std::size_t i = 0; i < count; ++i) write_tensor(i);
        });
        json.field("device", device).field("simulated", simulated).key("timing").object([&] {
            json.field("queue_us", microseconds(queued)).field("upload_us", microseconds(upload));
            json.field("device_us", microseconds(execution));
        });
    };
    tensors.reply(call, encoding, attempt.run.outputs, write);
}

void run_model(const ModelParts& parts, const CallPtr& call) {
    const auto run = std::make_shared<Run>(
        Run{.peer = call->peer(), .loaded = parts.store.handles().use(call->peer(), *call->params().text("model"))});
    if (const std::vector<std::string> names = call->params().devices("devices"); !names.empty())
        run->devices = parts.inventory.select(names);
    run->on_success = [&tensors = parts.tensors, call, encoding = encoding_of(*call)](const Attempt& attempt) {
        reply_with_outputs(tensors, *call, encoding, attempt);
    };
    run->on_failure = [call](const Error& error) { call->fail(error); };

    parts.tensors.read(call, "inputs", [parts, call, run](std::vector<Tensor> inputs) {
        prepare_job(*run, std::move(inputs), parts.tensors.shared());
        call->on_abandoned([&scheduler = parts.scheduler, run](const Error&) { scheduler.withdraw(run); });
        run->submitted = now();
        parts.scheduler.submit(run);
    });
}

}  // namespace

void add_model_methods(MethodTable& table, const ModelParts& parts) {
    table.add({
        .name = "model.load",
        .summary =
            "Checks and keeps a compiled model, given as `base64` or as one passed descriptor. No device is needed.",
        .params = {{"base64", Type::String, Need::Optional, "The model's file"},
                   {"name", Type::String, Need::Optional, "What to call it in listings"}},
        .result = "`model`, `name`, `sha256`, `inputs`, `outputs`, `cpu_operators`",
        .timeout = 60s,
        .handler =
            [&store = parts.store](const CallPtr& call) {
                store.load(call, [call](const LoadedModel& loaded) {
                    call->reply([&](JsonWriter& json) { describe(json, loaded); });
                });
            },
    });
    table.add({
        .name = "model.run",
        .summary = "Runs the Edge TPU part of a model once.",
        .params = {model_param,
                   {"inputs", Type::Array, Need::Required, "Tensors, in the order of the model's `inputs`"},
                   {"devices", Type::DeviceList, Need::Optional, "The devices that may run it; any if left out"},
                   encoding_param},
        .result = "`outputs`, `device`, `simulated`, `timing`: {`queue_us`, `upload_us`, `device_us`}",
        .timeout = 30s,
        .handler = [parts](const CallPtr& call) { run_model(parts, call); },
    });
    table.add({
        .name = "model.list",
        .summary = "This user's models.",
        .result = "`models`: [as `model.load`, and `bytes`, `runs`]",
        .handler =
            [&store = parts.store](const CallPtr& call) {
                call->reply([&](JsonWriter& json) {
                    json.key("models").array([&] {
                        store.handles().for_each(call->peer().user, [&](const std::string&, const LoadedModel& loaded) {
                            json.object([&] {
                                describe(json, loaded);
                                json.field("bytes", loaded.model->memory_bytes()).field("runs", loaded.runs);
                            });
                        });
                    });
                });
            },
    });
    table.add({
        .name = "model.unload",
        .summary = "Undoes one `model.load`. The handle goes with the last; runs that were accepted still finish.",
        .params = {model_param},
        .result = "`success`",
        .handler =
            [&store = parts.store](const CallPtr& call) {
                store.unload(call->peer(), *call->params().text("model"));
                call->reply(write_success);
            },
    });
}

}  // namespace tpud
