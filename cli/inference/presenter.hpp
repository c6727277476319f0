#pragma once

#include "cli/terminal.hpp"
#include "lib/client/model.hpp"

namespace tpud::cli {

/// Shows the results of one model: as a classifier's best guesses if that is asked for, and otherwise as tensors.
class Presenter {
public:
    /// A `top` of 0 means that it is not taken for a classifier. `labels` is a path, or empty.
    Presenter(const client::Model& model, std::size_t top, const std::string& labels);

    bool ranks() const { return top_ > 0; }

    void print(const client::RunResult& result) const;
    /// The same in brief, for a line of its own.
    std::string summary(const client::RunResult& result) const;

    /// Writes the members that `model.run` answers with, and `top`.
    void write(JsonWriter& json, const client::RunResult& result, bool with_outputs) const;

private:
    struct Guess {
        std::size_t index;
        float score;
        std::optional<std::string_view> label;
    };

    std::vector<Guess> best_guesses(const client::RunResult& result) const;

    const std::vector<client::TensorInfo>& outputs_;
    std::size_t top_;
    std::vector<std::string> labels_;
};

}  // namespace tpud::cli
