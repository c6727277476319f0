#pragma once

#include <string>
#include <vector>

/// All that tpuctl prints goes through here, so that outside text stays text and colour stays out of pipes.
namespace tpud::cli {

enum class Tone { Plain, Good, Warning, Bad, Faint, Heading };

/// The tone for a state or a health, by its name.
Tone tone_of(std::string_view word);

struct Cell {
    Cell(std::string_view content = {}, Tone colour = Tone::Plain);        // NOLINT(google-explicit-constructor)
    Cell(const std::string& content) : Cell(std::string_view(content)) {}  // NOLINT(google-explicit-constructor)
    Cell(const char* content) : Cell(std::string_view(content)) {}         // NOLINT(google-explicit-constructor)

    /// Already made printable.
    std::string text;
    Tone tone;
};

using Row = std::vector<Cell>;

/// How many columns of a terminal printable text takes.
std::size_t width_of(std::string_view text);

/// Cut short with an ellipsis if it is wider than `width`.
Cell clipped(Cell cell, std::size_t width);

/// A line as the terminal is to get it, cut short at `width`.
std::string painted(const Row& cells, std::size_t width);

/// The lines that print_table() prints.
std::vector<Row> aligned(const std::vector<std::string_view>& headings, std::vector<Row> rows);

/// The cells of one line, with nothing between them.
void print_line(const Row& cells = {});

/// Columns as wide as their widest cell. Headings are optional.
void print_table(const std::vector<std::string_view>& headings, std::vector<Row> rows);

/// Whether a descriptor is a terminal that knows escape sequences.
bool can_draw_on(int fd);

void print_json(std::string_view json);

/// For text in a format of its own, whose writer has escaped it.
void print_verbatim(std::string_view text);

/// To standard error.
void complain(std::string_view message, std::string_view hint = {});

/// Throws if anything printed so far could not be written.
void flush_output();

}  // namespace tpud::cli
