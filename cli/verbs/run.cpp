#include <algorithm>

#include "cli/inference/batch.hpp"
#include "cli/inference/files.hpp"
#include "cli/inference/input_file.hpp"
#include "cli/inference/presenter.hpp"
#include "cli/verbs.hpp"

namespace tpud::cli {
namespace {

/// State may be left out, all of it, and then starts afresh.
std::vector<Tensor> read_inputs(Job& job) {
    const std::vector<std::string>& paths = job.arguments().inputs;
    const std::vector<client::TensorInfo>& inputs = job.model().inputs();
    const auto ordinary = static_cast<std::size_t>(std::ranges::count(inputs, false, &client::TensorInfo::state));
    if (paths.size() != inputs.size() && paths.size() != ordinary) {
        throw usage_error(fmt::format("the model takes one file for each of its {}, not {}",
                                      counted(inputs.size(), "input"), counted(paths.size(), "file")));
    }
    std::vector<Tensor> tensors;
    tensors.reserve(inputs.size());
    for (auto path = paths.begin(); const client::TensorInfo& input : inputs) {
        tensors.push_back(input.state && paths.size() == ordinary ? initial_value(input) : job.read(*path++, input));
    }
    return tensors;
}

void run_once(const Session& session, Job& job) {
    const Presenter presenter(job.model(), job.arguments().top_or(5), job.arguments().labels);
    const std::vector<Tensor> inputs = read_inputs(job);
    const client::RunResult result = job.model().run(inputs, job.arguments().target.run_options());
    job.save("", inputs, result);
    if (!session.print_if_json([&](JsonWriter& json) { presenter.write(json, result, true); })) presenter.print(result);
}

ExitCode run(Session& session, const RunArguments& arguments) {
    if (arguments.save_inputs && arguments.output.empty()) throw usage_error("--save-inputs needs --output");
    if (std::ranges::count(arguments.normalization.deviation.numbers, 0) > 0) throw usage_error("--std cannot be 0");
    Job job(session.daemon(), arguments);
    ExitCode code = ExitCode::Done;
    if (job.model().inputs().size() == 1 && (arguments.inputs.size() > 1 || is_folder(arguments.inputs[0]))) {
        code = run_batch(job, session.json);
    } else {
        run_once(session, job);
    }
    job.warn_of_guesses();
    return code;
}

}  // namespace

void add_run(const Verbs& verbs) {
    const auto [command, arguments] = verbs.add("run", "Run a model on files or folders", run);
    arguments.target.declare(command);
    command
        .option("INPUT", "", arguments.inputs, "Raw, .npy, JPEG or PNG: one for each input, or many for a single input")
        .required();
    command.option("--output", "DIR", arguments.output,
                   "Write out0.npy, ... there; for many files, FILE.out0.npy, ...");
    command.flag("--save-inputs", arguments.save_inputs, "Write in0.npy, ... too: what the model was given");
    command.flag("--segment", arguments.segment, "Run just the Edge TPU part of a model that has CPU operators");
    command.option("--labels", "FILE", arguments.labels, "A classifier's labels, one a line");
    command
        .option("--top", "N", arguments.top,
                "Show a classifier's N best classes (with --labels: 5, or 1 for many files)")
        .range(1, 1e9);
    command.option("--mean", "M|R,G,B", arguments.normalization.mean, "The model expects (pixel - mean) / std");
    command.option("--std", "S|R,G,B", arguments.normalization.deviation,
                   "With neither, pixels span the input's range");
    command.option("--threads", "N", arguments.threads, "Decode files on N threads; 0 is one a core (0)").range(0, 256);
}

}  // namespace tpud::cli
