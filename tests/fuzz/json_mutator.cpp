// Changing bytes at random nearly always breaks JSON, and so tests only the parser. These mutations move whole values.

#include <algorithm>
#include <array>
#include <random>
#include <string>

#include "lib/base/bytes.hpp"
#include "lib/base/enum_names.hpp"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t capacity);

namespace tpud::fuzz {
namespace {

constexpr auto awkward_values =
    names("0", "1", "2", "3", "7", "-1", "-2", "255", "256", "511", "512", "4097", "65536", "1048576", "2147483647",
          "2147483648", "-2147483649", "4294967296", "9007199254740993", "1152921504606846975", "9223372036854775807",
          "-9223372036854775808", "18446744073709551615", "0.5", "-0.0", "1e-9", "1e-320", "1e10", "1e39", "1e308",
          "-1e308", "null", "true", "false", "[]", "[0]", "[[]]", "{}", R"("")", R"("NaN")", R"("\u0000\u001b\"é")");

/// Where the value that starts at `at` ends. The text need not be sound.
std::size_t end_of_value(std::string_view text, std::size_t at) {
    int depth = 0;
    for (bool quoted = false; at < text.size(); ++at) {
        const char c = text[at];
        if (c == '"') quoted = !quoted;
        if (quoted && c == '\\') ++at;
        if (quoted) continue;
        if (depth == 0 && (c == ',' || c == ']' || c == '}' || c == '\n')) break;
        if (c == '[' || c == '{') ++depth;
        if (c == ']' || c == '}') --depth;
    }
    return std::min(at, text.size());
}

class Editor {
public:
    Editor(ByteView text, ByteView donor, unsigned seed)
        : text_(text_of(text)), donor_(text_of(donor)), random_(seed) {}

    std::size_t edit_into(MutableByteView out) {
        switch (below(6)) {
        case 0: replace(piece_after(":,[", text_), {}, 1); break;
        case 1: insert_item(); break;
        case 2: insert_line(); break;
        case 3: borrow_member(); break;
        default: replace(piece_after(below(2) == 0 ? ":" : ":,[", text_), awkward_values[below(awkward_values.size())]);
        }
        const ByteView edited = bytes_of(text_).first(std::min(text_.size(), out.size()));
        copy_bytes(edited, out);
        return edited.size();
    }

private:
    std::size_t below(std::size_t limit) { return random_() % limit; }

    /// The place after one of the marks, or else the start.
    std::size_t place_after(std::string_view marks, std::string_view text) {
        return text.find_first_of(marks, below(text.size() + 1)) + 1;
    }

    /// A value, an element or a whole member.
    std::string_view piece_after(std::string_view marks, std::string_view text) {
        const std::size_t start = place_after(marks, text);
        return text.substr(start, end_of_value(text, start) - start);
    }

    std::size_t offset_of(std::string_view piece) const {
        return static_cast<std::size_t>(piece.data() - text_.data());
    }

    void replace(std::string_view piece, std::string_view with, std::size_t bytes_after = 0) {
        text_.replace(offset_of(piece), piece.size() + bytes_after, with);
    }

    /// Puts a member among members, or an element among elements.
    void insert_item() {
        const std::string_view bracket = below(2) == 0 ? "{" : "[";
        const std::string item = std::string(piece_after(std::string(bracket) + ',', donor_));
        const std::size_t place = place_after(bracket, text_);
        text_.insert(place, item + ',');
    }

    void insert_line() {
        const std::string_view rest = donor_.substr(place_after("\n", donor_));
        text_.insert(place_after("\n", text_), rest.substr(0, rest.find('\n') + 1));
    }

    /// Gives a member the value that one of the same name has in the donor.
    void borrow_member() {
        const std::string_view value = piece_after(":", text_);
        const std::size_t start = offset_of(value);
        const std::size_t key = text_.find_last_of("{,", start - 1) + 1;
        if (key >= start) return;
        const std::size_t found = donor_.find(text_.substr(key, start - key), below(2) * below(donor_.size() + 1));
        if (found == std::string_view::npos) return;
        const std::size_t from = found + start - key;
        replace(value, donor_.substr(from, end_of_value(donor_, from) - from));
    }

    std::string text_;
    std::string_view donor_;
    std::minstd_rand random_;
};

}  // namespace
}  // namespace tpud::fuzz

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t capacity,
                                               unsigned seed) {
    if (seed % 3 == 0) return LLVMFuzzerMutate(data, size, capacity);
    return tpud::fuzz::Editor({data, size}, {data, size}, seed).edit_into({data, capacity});
}

extern "C" std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* data, std::size_t size, const std::uint8_t* donor,
                                                 std::size_t donor_size, std::uint8_t* out, std::size_t capacity,
                                                 unsigned seed) {
    return tpud::fuzz::Editor({data, size}, {donor, donor_size}, seed).edit_into({out, capacity});
}
