#include "cli/inference/presenter.hpp"

#include <algorithm>
#include <numeric>

#include "cli/inference/labels.hpp"
#include "cli/inference/wording.hpp"
#include "cli/session.hpp"
#include "lib/base/text.hpp"
#include "lib/tensor/convert.hpp"
#include "lib/tensor/element.hpp"
#include "lib/tensor/json_encode.hpp"

namespace tpud::cli {
namespace {

std::size_t count_classes(const std::vector<client::TensorInfo>& outputs) {
    std::vector<std::string> specs;
    for (const client::TensorInfo& output : outputs) {
        if (!output.state) specs.push_back(to_string(output.spec));
    }
    if (specs.size() == 1) {
        const Shape& shape = outputs[0].spec.shape;
        if (std::ranges::count_if(shape.dims(), [](std::int64_t dim) { return dim > 1; }) <= 1) return shape.elements();
    }
    throw usage_error("--labels and --top need a classifier, with one list of scores, and this model gives " +
                      join(specs));
}

std::string first_values(const Tensor& tensor) {
    constexpr std::size_t most = 10;
    const std::size_t count = tensor.spec.shape.elements();
    std::vector<std::string> words;
    element::visit(tensor.spec.dtype, [&]<typename T>(T) {
        for (std::size_t i = 0; i < std::min(count, most); ++i) {
            words.push_back(fmt::format("{}", element::load<T>(tensor.bytes, i)));
        }
    });
    return join(words, " ") + (count > most ? " ..." : "");
}

}  // namespace

Presenter::Presenter(const client::Model& model, std::size_t top, const std::string& labels)
    : outputs_(model.outputs()), top_(top) {
    if (!ranks()) return;
    const std::size_t classes = count_classes(outputs_);
    top_ = std::min(top, classes);
    if (!labels.empty()) labels_ = read_labels(labels, classes);
}

std::vector<Presenter::Guess> Presenter::best_guesses(const client::RunResult& result) const {
    const Tensor scores = dequantize(result.outputs[0], outputs_[0].quantization.value_or(Quantization{}));
    const auto score = [&](std::size_t index) { return element::load<float>(scores.bytes, index); };
    std::vector<std::size_t> order(scores.spec.shape.elements());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::partial_sort(order, order.begin() + static_cast<std::ptrdiff_t>(top_), {}, [&](std::size_t index) {
        return std::pair(std::isnan(score(index)) ? std::numeric_limits<float>::infinity() : -score(index), index);
    });

    std::vector<Guess> guesses;
    for (const std::size_t index : std::span(order).first(top_)) {
        Guess& guess = guesses.emplace_back(Guess{index, score(index)});
        if (!labels_.empty() && !labels_[index].empty()) guess.label = labels_[index];
    }
    return guesses;
}

void Presenter::print(const client::RunResult& result) const {
    std::vector<Row> rows;
    if (ranks()) {
        for (const auto& [index, score, label] : best_guesses(result)) {
            rows.push_back({fmt::format("{:.4f}", score), std::to_string(index), label.value_or("")});
        }
        print_table({"SCORE", "CLASS", labels_.empty() ? "" : "LABEL"}, std::move(rows));
    } else {
        for (std::size_t i = 0; i < outputs_.size(); ++i) {
            rows.push_back(
                {std::to_string(i), to_string(outputs_[i].spec), first_values(result.outputs[i]), outputs_[i].name});
        }
        print_table({"OUTPUT", "TYPE", "VALUES", "NAME"}, std::move(rows));
    }
    print_line({{fmt::format("{}: queue {}, upload {}, device {}", device_label(result.device, result.simulated),
                             milliseconds(result.queue_time), milliseconds(result.upload_time),
                             milliseconds(result.device_time)),
                 Tone::Faint}});
}

std::string Presenter::summary(const client::RunResult& result) const {
    std::vector<std::string> parts;
    if (ranks()) {
        for (const auto& [index, score, label] : best_guesses(result)) {
            parts.push_back(
                fmt::format("{:.4f} {}", score, label ? std::string(*label) : fmt::format("class {}", index)));
        }
    } else {
        for (const Tensor& output : result.outputs) parts.push_back(first_values(output));
    }
    return fmt::format("{}  {}", device_label(result.device, result.simulated), join(parts, " | "));
}

void Presenter::write(JsonWriter& json, const client::RunResult& result, bool with_outputs) const {
    if (with_outputs) {
        json.key("outputs").array([&] {
            for (const Tensor& output : result.outputs) encode_tensor(json, output);
        });
    }
    json.field("device", result.device).field("simulated", result.simulated).key("timing").object([&] {
        json.field("queue_us", result.queue_time / 1us).field("upload_us", result.upload_time / 1us);
        json.field("device_us", result.device_time / 1us);
    });
    if (ranks()) {
        json.key("top").objects(best_guesses(result), [&](const Guess& guess) {
            json.field("class", guess.index).field("label", guess.label).field("score", guess.score);
        });
    }
}

}  // namespace tpud::cli
