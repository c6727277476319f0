#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "lib/base/error.hpp"

namespace tpud::rpc {

/// One JSON text, or why what stood in its place was thrown away.
struct Frame {
    /// Valid until the Framer is next used. Its structure is sound; its words are left to the parser.
    std::string_view text;
    std::optional<Error> error;
};

/// Cuts a byte stream into JSON texts, however they are laid out and however the bytes arrive.
///
/// It follows JSON's structure itself, rather than counting brackets, so that a mistake is reported at once and
/// not when a bracket that may never come has closed. It then skips the rest of the broken text, which might hold a
/// line that looks like a request: see ends_wreck().
class Framer {
public:
    struct Limits {
        std::size_t bytes;
        std::size_t nesting;
    };

    explicit Framer(Limits limits) : limits_(limits) {}

    void feed(std::string_view bytes);
    /// No more bytes will come.
    void finish() { finished_ = true; }

    std::optional<Frame> next();

    /// Offsets into the whole stream: of the end of what was fed, and of what next() has dealt with.
    std::uint64_t fed() const { return dropped_ + buffer_.size(); }
    std::uint64_t consumed() const { return dropped_ + position_; }
    std::size_t memory() const { return buffer_.capacity(); }

private:
    enum class Mode { Between, Text, BareLine, Wreck };
    enum class Expect { Value, ValueOrClose, Key, KeyOrClose, Colon, CommaOrClose };
    enum class Token { None, String, Escape, Word };

    void begin(char first);
    std::optional<Frame> scan_text();
    std::optional<Frame> scan_bare_line();
    std::optional<Frame> scan_wreck();
    std::optional<Frame> at_end_of_bytes();

    bool accept(char c);
    bool accept_value(char c);
    bool skip_string(std::size_t end);
    void skip_listed_words(std::size_t end);
    void track_wreck(char c);
    void track_bracket(char c);
    bool ends_wreck(char first) const;
    bool first_line_goes_on() const;

    Frame complete();
    Frame wreck(Status status, std::string message);
    Frame too_large();

    Limits limits_;
    std::string buffer_;
    std::uint64_t dropped_ = 0;
    std::size_t start_ = 0;
    std::size_t position_ = 0;
    bool finished_ = false;

    Mode mode_ = Mode::Between;
    Expect expect_ = Expect::Value;
    Token token_ = Token::None;
    /// The brackets that are open in a sound text.
    std::string open_;
    /// Line ends since the text began, and bytes since the last of them.
    std::size_t lines_ = 0;
    std::size_t column_ = 0;

    /// What is known of a broken text.
    struct {
        std::size_t open_objects = 0;
        std::size_t open_arrays = 0;
        /// Those that have ended, and were not blank.
        std::size_t lines = 0;
        char first = 0;
        char outermost = 0;
        char last = 0;
        bool may_be_batch = false;
        bool too_deep = false;
        bool line_is_blank = false;
    } wreck_;
};

}  // namespace tpud::rpc
