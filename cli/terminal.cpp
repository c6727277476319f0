#include "cli/terminal.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "lib/base/error.hpp"
#include "lib/base/text.hpp"

namespace tpud::cli {
namespace {

bool wants_colour() {
    static const bool colour = [] {
        const char* terminal = std::getenv("TERM");
        return ::isatty(STDOUT_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr && terminal != nullptr &&
               std::string_view(terminal) != "dumb";
    }();
    return colour;
}

std::string painted(const Cell& cell) {
    constexpr std::array codes{"", "32", "33", "31", "2", "1"};
    if (cell.tone == Tone::Plain || !wants_colour()) return cell.text;
    return fmt::format("\x1b[{}m{}\x1b[0m", codes.at(static_cast<std::size_t>(cell.tone)), cell.text);
}

std::size_t width_of(std::string_view text) {
    return static_cast<std::size_t>(std::ranges::count_if(text, [](unsigned char c) { return (c & 0xc0) != 0x80; }));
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

void print_line(const Row& cells) {
    std::string line;
    for (const Cell& cell : cells) line += painted(cell);
    put_line(line);
}

void print_table(const std::vector<std::string_view>& headings, std::vector<Row> rows) {
    if (!headings.empty()) {
        Row& top = *rows.emplace(rows.begin());
        for (const std::string_view heading : headings) top.emplace_back(heading, Tone::Heading);
    }
    std::vector<std::size_t> widths;
    for (const Row& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i].text));
    }
    for (const Row& row : rows) {
        std::string line;
        for (std::size_t i = 0; i < row.size(); ++i)
            line.append(painted(row[i])).append(widths[i] - width_of(row[i].text) + 2, ' ');
        put_line(line.erase(line.find_last_not_of(' ') + 1));
    }
}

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
