#pragma once

#include <atomic>

#include "cli/inference/pixels.hpp"
#include "cli/inference/target.hpp"

namespace tpud::cli {

struct RunArguments {
    Target target;
    std::vector<std::string> inputs;
    std::string output;
    bool save_inputs = false;
    bool segment = false;
    std::string labels;
    std::optional<std::size_t> top;
    Normalization normalization;
    std::size_t threads = 0;

    /// How many classes to show for each result; 0 for tensors.
    std::size_t top_or(std::size_t with_labels) const { return top.value_or(labels.empty() ? 0 : with_labels); }
};

/// One `tpuctl run`: its model, and the files that go in and come out.
class Job {
public:
    /// Loads the model, and refuses one with CPU operators unless its segment is what was asked for.
    Job(client::Client& daemon, const RunArguments& arguments);

    const RunArguments& arguments() const { return arguments_; }
    client::Client& daemon() const { return channel_.client(); }
    client::Model& model() { return model_; }

    /// Thread-safe.
    Tensor read(const std::string& path, const client::TensorInfo& input);

    /// With --output, writes PREFIXout0.npy and so on there.
    void save(const std::string& prefix, std::span<const Tensor> inputs, const client::RunResult& result) const;

    /// Says so if images were given to a model that may want them normalised.
    void warn_of_guesses() const;

private:
    const RunArguments& arguments_;
    client::TensorChannel channel_;
    client::Model model_;
    std::atomic<bool> guessed_pixel_range_ = false;
};

}  // namespace tpud::cli
