#include "cli/inference/wording.hpp"

#include <fmt/core.h>

#include <map>

#include "lib/base/text.hpp"

namespace tpud::cli {

std::string summarize_operators(const std::vector<std::string>& names) {
    std::map<std::string_view, std::size_t> counts;
    for (const std::string& name : names) ++counts[name];
    std::vector<std::string> words;
    for (const std::string& name : names) {
        const auto first = counts.extract(name);
        if (first) words.push_back(first.mapped() == 1 ? name : fmt::format("{} x{}", name, first.mapped()));
    }
    return join(words);
}

std::string milliseconds(Duration time) { return fmt::format("{:.3f} ms", 1000 * to_seconds(time)); }

std::string device_label(const std::string& name, bool simulated) { return simulated ? name + " (simulated)" : name; }

}  // namespace tpud::cli
