#include "lib/base/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace tpud {

std::string printable(std::string_view text) {
    // fmt's debug form escapes what a terminal would act on. It also escapes quotes and backslashes, which are
    // harmless, so they bypass it.
    std::string safe;
    while (!text.empty()) {
        const std::size_t end = std::min(text.find_first_of("\"\\"), text.size());
        const std::string escaped = fmt::format("{:?}", text.substr(0, end));
        safe.append(escaped, 1, escaped.size() - 2).append(text.substr(end, 1));
        text.remove_prefix(std::min(end + 1, text.size()));
    }
    return safe;
}

std::string quote(std::string_view text) {
    constexpr std::size_t longest = 80;
    return fmt::format("'{}{}'", printable(text.substr(0, longest)), text.size() > longest ? "..." : "");
}

std::string shell_word(std::string_view text) {
    const auto plain = [](char c) {
        return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '/' || c == '.' || c == '-' || c == '_';
    };
    if (!text.empty() && std::ranges::all_of(text, plain)) return std::string(text);
    std::string word = "'";
    for (const char c : text) word += c == '\'' ? std::string_view("'\\''") : std::string_view(&c, 1);
    return word + "'";
}

std::string counted(std::size_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace tpud
