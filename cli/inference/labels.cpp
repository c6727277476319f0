#include "cli/inference/labels.hpp"

#include <iconv.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "lib/base/c_ptr.hpp"
#include "lib/base/error.hpp"
#include "lib/base/file.hpp"
#include "lib/base/text.hpp"

namespace tpud::cli {
namespace {

using Lines = std::vector<std::string_view>;

constexpr std::size_t max_labels_bytes = 16 * MiB;

/// From UTF-8, or from the UTF-16 that Windows marks as such.
std::string to_utf8(Bytes file) {
    const bool wide = text_of(file).starts_with("\xff\xfe") || text_of(file).starts_with("\xfe\xff");
    iconv_t opened = iconv_open("UTF-8", wide ? "UTF-16" : "UTF-8");
    if (reinterpret_cast<std::intptr_t>(opened) == -1) fail_errno("cannot convert it to UTF-8");
    const CPtr<void, iconv_close> converter(opened);

    std::string text(2 * file.size(), '\0');
    char* from = reinterpret_cast<char*>(file.data());
    char* to = text.data();
    std::size_t unread = file.size();
    std::size_t room = text.size();
    iconv(converter.get(), &from, &unread, &to, &room);
    text.resize(text.size() - room);
    if (unread > 0 || text.find('\0') != std::string::npos) {
        fail(Status::InvalidArgument, "it is not UTF-8 text: save it as UTF-8");
    }
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    return text.starts_with(byte_order_mark) ? text.substr(byte_order_mark.size()) : text;
}

std::string_view trim(std::string_view text, std::string_view unwanted = " \t\x1a") {
    text.remove_prefix(std::min(text.find_first_not_of(unwanted), text.size()));
    return text.substr(0, text.find_last_not_of(unwanted) + 1);
}

/// Trimmed, and without the blank ones at the end.
Lines split_lines(std::string_view text) {
    Lines lines;
    while (!text.empty()) {
        const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
        lines.push_back(trim(text.substr(0, end)));
        text.remove_prefix(end);
        text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
    }
    while (!lines.empty() && lines.back().empty()) lines.pop_back();
    return lines;
}

/// Spreadsheets put quotes around a label that has a comma in it.
std::string unquote(std::string_view label) {
    if (label.size() < 2 || label.front() != '"' || label.back() != '"') return std::string(label);
    std::string text;
    for (std::size_t i = 1; i + 1 < label.size(); i += label.substr(i).starts_with("\"\"") ? 2 : 1) text += label[i];
    return text;
}

struct Numbered {
    std::size_t number;
    std::string_view label;
};

/// "7 cat", "7: cat", "7,cat" and the like.
std::optional<Numbered> parse_numbered(std::string_view line) {
    constexpr std::string_view separators = " \t:,;|";
    const std::size_t end = line.find_first_of(separators);
    if (end == std::string_view::npos) return std::nullopt;
    const std::string_view digits = trim(line.substr(0, end), "\"");
    std::size_t number = 0;
    const auto [stop, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
    if (error != std::errc{} || stop != digits.data() + digits.size()) return std::nullopt;
    return Numbered{number, trim(line.substr(end), separators)};
}

/// Nothing unless every line has a number, but for a heading.
std::optional<std::vector<Numbered>> parse_numbered(const Lines& lines) {
    std::vector<Numbered> entries;
    for (const std::string_view& line : lines) {
        if (const auto entry = parse_numbered(line)) {
            entries.push_back(*entry);
        } else if (&line != &lines.front()) {
            return std::nullopt;
        }
    }
    return entries.empty() ? std::nullopt : std::optional(entries);
}

[[noreturn]] void refuse_count(std::size_t labels, std::size_t classes) {
    throw Error(
        Status::InvalidArgument,
        fmt::format("it has {}, but the model has {} classes", counted(labels, "label"), classes), "label_count",
        labels + 1 == classes ? "if class 0 is the background, add a first line for it"
                              : "write one label on each line, alone or after its class number, and nothing else");
}

std::vector<std::string> by_number(const std::vector<Numbered>& entries, std::size_t classes) {
    std::vector<std::string> labels(classes);
    for (const auto& [number, label] : entries) {
        if (number >= classes) {
            fail(Status::InvalidArgument, "it gives {} the number {}, but the model's classes are 0 to {}",
                 quote(label), number, classes - 1);
        }
        if (!labels[number].empty()) fail(Status::InvalidArgument, "it gives two labels the number {}", number);
        labels[number] = unquote(label);
    }
    // Just the last one missing is the mark of a list that has no background class, for a model that has.
    if (entries.size() + 1 == classes && labels.back().empty()) refuse_count(entries.size(), classes);
    return labels;
}

std::vector<std::string> in_order(const Lines& lines) {
    std::vector<std::string> labels(lines.size());
    std::ranges::transform(lines, labels.begin(), unquote);
    return labels;
}

std::vector<std::string> parse_labels(std::string_view text, std::size_t classes) {
    const Lines lines = split_lines(text);
    Lines filled = lines;
    std::erase_if(filled, [](std::string_view line) { return line.empty() || line == "#" || line.starts_with("# "); });
    if (filled.empty()) fail(Status::InvalidArgument, "it is empty");
    if (filled.front().find_first_of("[{") == 0 && (filled.back().ends_with(']') || filled.back().ends_with('}'))) {
        fail(Status::InvalidArgument, "it is a JSON or Python structure: write one label on each line");
    }

    if (const auto entries = parse_numbered(filled)) {
        // A label for each class whose numbers do not count from 0, such as "5 euros", keeps them as part of itself.
        const bool from_zero = std::ranges::count(*entries, 0, &Numbered::number) > 0;
        if (from_zero || filled.size() != classes) return by_number(*entries, classes);
    }
    if (filled.size() == classes) return in_order(filled);
    if (lines.size() == classes) return in_order(lines);
    refuse_count(filled.size(), classes);
}

}  // namespace

std::vector<std::string> read_labels(const std::string& path, std::size_t classes) {
    Bytes file = read_file(path, max_labels_bytes);
    try {
        return parse_labels(to_utf8(std::move(file)), classes);
    } catch (const Error& error) {
        throw error.within(fmt::format("cannot use the labels in {}", printable(path)));
    }
}

}  // namespace tpud::cli
