#include "cli/terminal.hpp"

#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cwchar>

#include "lib/base/error.hpp"
#include "lib/base/text.hpp"

namespace tpud::cli {
namespace {

bool wants_colour() {
    static const bool colour = can_draw_on(STDOUT_FILENO) && std::getenv("NO_COLOR") == nullptr;
    return colour;
}

std::string painted(const Cell& cell) {
    constexpr std::array codes{"", "32", "33", "31", "2", "1"};
    if (cell.tone == Tone::Plain || !wants_colour()) return cell.text;
    return fmt::format("\x1b[{}m{}\x1b[0m", codes.at(static_cast<std::size_t>(cell.tone)), cell.text);
}

struct Prefix {
    std::size_t bytes = 0;
    std::size_t width = 0;
};

/// The longest start of printable text that fits in `room` columns. It is UTF-8 whatever the user's locale says.
Prefix prefix_within(std::string_view text, std::size_t room) {
    // Most output is ASCII, and need not wait for a locale to load.
    if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; }))
        return {std::min(text.size(), room), std::min(text.size(), room)};
    static const locale_t utf8 = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    const locale_t previous = ::uselocale(utf8);
    Prefix prefix;
    while (prefix.bytes < text.size()) {
        wchar_t character = 0;
        const int size = std::mbtowc(&character, text.data() + prefix.bytes, text.size() - prefix.bytes);
        const int columns = size > 0 ? ::wcwidth(character) : 1;
        const auto width = static_cast<std::size_t>(columns < 0 ? 1 : columns);
        if (width > room - prefix.width) break;
        prefix = {prefix.bytes + static_cast<std::size_t>(std::max(size, 1)), prefix.width + width};
    }
    ::uselocale(previous);
    return prefix;
}

void put_line(std::string_view line) {
    std::fwrite(line.data(), 1, line.size(), stdout);
    std::fputc('\n', stdout);
}

}  // namespace

Tone tone_of(std::string_view word) {
    if (word == "ready" || word == "ok") return Tone::Good;
    if (word == "failed" || word == "missing" || word == "fail") return Tone::Bad;
    return word == "off" ? Tone::Plain : Tone::Warning;
}

Cell::Cell(std::string_view content, Tone colour) : text(printable(content)), tone(colour) {}

std::size_t width_of(std::string_view text) { return prefix_within(text, SIZE_MAX).width; }

Cell clipped(Cell cell, std::size_t width) {
    if (width_of(cell.text) <= width) return cell;
    cell.text = width == 0 ? "" : cell.text.substr(0, prefix_within(cell.text, width - 1).bytes) + "…";
    return cell;
}

std::string painted(const Row& cells, std::size_t width) {
    std::string line;
    for (const Cell& cell : cells) {
        line += painted(clipped(cell, width));
        width -= std::min(width, width_of(cell.text));
    }
    return line;
}

void print_line(const Row& cells) { put_line(painted(cells, SIZE_MAX)); }

std::vector<Row> aligned(const std::vector<std::string_view>& headings, std::vector<Row> rows) {
    if (!headings.empty()) {
        Row& top = *rows.emplace(rows.begin());
        for (const std::string_view heading : headings) top.emplace_back(heading, Tone::Heading);
    }
    std::vector<std::size_t> widths;
    for (const Row& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i].text));
    }
    for (Row& row : rows) {
        while (!row.empty() && row.back().text.empty()) row.pop_back();
        for (std::size_t i = 0; i + 1 < row.size(); ++i) row[i].text.append(widths[i] - width_of(row[i].text) + 2, ' ');
    }
    return rows;
}

void print_table(const std::vector<std::string_view>& headings, std::vector<Row> rows) {
    for (const Row& line : aligned(headings, std::move(rows))) print_line(line);
}

bool can_draw_on(int fd) {
    const char* kind = std::getenv("TERM");
    return ::isatty(fd) != 0 && kind != nullptr && std::string_view(kind) != "dumb";
}

void print_verbatim(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

void print_json(std::string_view json) { put_line(json); }

void complain(std::string_view message, std::string_view hint) {
    std::fflush(stdout);
    std::fprintf(stderr, "tpuctl: %s\n", printable(message).c_str());
    if (!hint.empty()) std::fprintf(stderr, "  hint: %s\n", printable(hint).c_str());
}

void flush_output() {
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) fail_errno("cannot write the output");
}

}  // namespace tpud::cli
