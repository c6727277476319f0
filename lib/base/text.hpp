#pragma once

#include <string>
#include <string_view>

namespace tpud {

/// Makes outside text safe for a terminal or a log line: control characters and invalid UTF-8 become escapes.
std::string printable(std::string_view text);

/// Outside text for an error message: printable, in quotes, and cut short if it is long.
std::string quote(std::string_view text);

/// One word of a shell command that we suggest.
std::string shell_word(std::string_view text);

/// "1 device", "2 devices".
std::string counted(std::size_t count, std::string_view noun);

std::string join(const auto& words, std::string_view separator = ", ") {
    std::string text;
    for (bool first = true; const auto& word : words) {
        if (!first) text += separator;
        text += word;
        first = false;
    }
    return text;
}

}  // namespace tpud
