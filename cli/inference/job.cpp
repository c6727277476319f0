#include "cli/inference/job.hpp"

#include "cli/inference/files.hpp"
#include "cli/inference/input_file.hpp"
#include "cli/inference/wording.hpp"
#include "cli/terminal.hpp"
#include "lib/base/file.hpp"

namespace tpud::cli {

Job::Job(client::Client& daemon, const RunArguments& arguments)
    : arguments_(arguments), channel_(daemon), model_(client::Model::from_file(channel_, arguments.target.model)) {
    if (!model_.cpu_operators().empty() && !arguments.segment) {
        throw Error(Status::FailedPrecondition,
                    fmt::format("{} has CPU operators, which tpud does not run: {}", arguments.target.model,
                                summarize_operators(model_.cpu_operators())),
                    "cpu_operators",
                    "add --segment for the raw tensors of the Edge TPU part, or run the whole model in a TensorFlow "
                    "Lite program with 'tpuctl exec'");
    }
    if (!arguments.output.empty()) make_folders(arguments.output);
}

Tensor Job::read(const std::string& path, const client::TensorInfo& input) {
    LoadedInput loaded = read_input(path, input, arguments_.normalization);
    if (loaded.from_image && !arguments_.normalization.given() && !has_usual_pixel_range(input)) {
        guessed_pixel_range_ = true;
    }
    return std::move(loaded.tensor);
}

void Job::save(const std::string& prefix, std::span<const Tensor> inputs, const client::RunResult& result) const {
    if (arguments_.output.empty()) return;
    const auto save_all = [&](std::string_view kind, std::span<const Tensor> tensors) {
        for (std::size_t i = 0; i < tensors.size(); ++i) {
            save_tensor(fmt::format("{}/{}{}{}.npy", arguments_.output, prefix, kind, i), tensors[i]);
        }
    };
    save_all("out", result.outputs);
    if (arguments_.save_inputs) save_all("in", inputs);
}

void Job::warn_of_guesses() const {
    if (!guessed_pixel_range_) return;
    complain(
        "warning: the model's input is not quantised for 0 to 1, -1 to 1 or 0 to 255; pixels were spread over its "
        "range",
        "give the --mean and --std that it was trained with");
}

}  // namespace tpud::cli
