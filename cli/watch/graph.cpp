#include "cli/watch/graph.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace tpud::cli {

void Graph::add(std::optional<double> reading) {
    constexpr std::size_t widest = 512;
    if (readings_.size() == widest) readings_.pop_front();
    readings_.push_back(reading);
}

std::string Graph::line(std::size_t width, std::size_t row, std::size_t height) const {
    constexpr std::array eighths{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const auto below = static_cast<long>(8 * (height - 1 - row));
    // A tall graph has an axis, or low bars would leave its extent to guesswork.
    std::string text;
    if (height > 1 && width > 0) {
        text = row == 0 ? "╷" : "│";
        --width;
    }
    const std::size_t shown = std::min(width, readings_.size());
    text.append(width - shown, ' ');
    for (std::size_t i = readings_.size() - shown; i < readings_.size(); ++i) {
        // The least reading still has a bar, which tells it from a gap.
        const double part = (readings_[i].value_or(least_) - least_) / (most_ - least_);
        const long bar = readings_[i] ? std::max(1L, std::lround(part * 8 * static_cast<double>(height))) : 0;
        text += eighths.at(static_cast<std::size_t>(std::clamp(bar - below, 0L, 8L)));
    }
    return text;
}

}  // namespace tpud::cli
