#include "lib/rpc/framer.hpp"

#include <algorithm>
#include <cctype>
#include <cstring>

#include "lib/base/bytes.hpp"
#include "lib/base/text.hpp"

namespace tpud::rpc {
namespace {

constexpr bool is_one_of(char c, std::string_view set) { return std::ranges::find(set, c) != set.end(); }
constexpr bool is_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }
constexpr bool is_byte_order_mark(char c) { return is_one_of(c, "\xef\xbb\xbf"); }

constexpr bool is_word(char c) {
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || c == '.' || c == '-' || c == '+' || c == 'E';
}

/// A byte's place in a list such as `1,2, 3`, as a bit, and the places that may come next. Both are 0 for other bytes.
struct ListPart {
    std::uint8_t kind;
    std::uint8_t followers;
};

constexpr auto list_parts = [] {
    enum : std::uint8_t { Word = 1, Comma = 2, Space = 4 };
    std::array<ListPart, 256> parts{};
    for (char c = '!'; c <= '~'; ++c) {
        if (is_word(c)) parts[static_cast<unsigned char>(c)] = {Word, Word | Comma};
    }
    parts[','] = {Comma, Word | Space};
    parts[' '] = {Space, Word};
    return parts;
}();

}  // namespace

void Framer::feed(std::string_view bytes) { buffer_ += bytes; }

std::optional<Frame> Framer::next() {
    while (position_ < buffer_.size()) {
        std::optional<Frame> frame;
        switch (mode_) {
        case Mode::Between: begin(buffer_[position_]); break;
        case Mode::Text: frame = scan_text(); break;
        case Mode::BareLine: frame = scan_bare_line(); break;
        case Mode::Wreck: frame = scan_wreck(); break;
        }
        if (frame) return frame;
    }
    return at_end_of_bytes();
}

void Framer::begin(char first) {
    if (is_space(first) || is_byte_order_mark(first)) {
        ++position_;
        return;
    }
    mode_ = first == '{' || first == '[' ? Mode::Text : Mode::BareLine;
    start_ = position_;
    expect_ = Expect::Value;
    token_ = Token::None;
    open_.clear();
    lines_ = column_ = 0;
    wreck_ = {.first = first};
}

std::optional<Frame> Framer::at_end_of_bytes() {
    const bool unfinished = mode_ == Mode::Text || mode_ == Mode::BareLine;
    if (mode_ == Mode::BareLine && position_ - start_ > limits_.bytes) return too_large();
    if (finished_ && mode_ == Mode::BareLine) return complete();
    if (finished_ && mode_ == Mode::Text) return wreck(Status::InvalidArgument, "the input ends inside a message");

    const std::size_t done = unfinished ? start_ : position_;
    buffer_.erase(0, done);
    if (buffer_.empty() && buffer_.capacity() > 64 * KiB) buffer_.shrink_to_fit();
    dropped_ += done;
    position_ -= done;
    start_ = 0;
    return std::nullopt;
}

std::optional<Frame> Framer::scan_text() {
    // A text breaks at its first byte over the limit, so that what is skipped does not depend on where a read ended.
    const std::size_t end = start_ + std::min(buffer_.size() - start_, limits_.bytes);
    for (; position_ < end; ++position_, ++column_) {
        if (token_ == Token::String && !skip_string(end)) break;
        const char c = buffer_[position_];
        if (!accept(c)) {
            const std::string found = c == '\n' ? "a line end inside a string" : quote({&c, 1});
            return wreck(Status::InvalidArgument, fmt::format("parse error at line {}, column {}: did not expect {}",
                                                              lines_ + 1, column_ + 1, found));
        }
        if (open_.size() > limits_.nesting) {
            open_.pop_back();
            wreck_.too_deep = true;
            return wreck(
                Status::ResourceExhausted,
                fmt::format("the message is nested deeper than the limit of {} (max-nesting)", limits_.nesting));
        }
        if (open_.empty()) {
            ++position_;
            return complete();
        }
        if (token_ == Token::Word && open_.back() == '[') skip_listed_words(end);
        if (c == '\n') {
            ++lines_;
            column_ = std::string::npos;
        }
    }
    if (end < buffer_.size()) return too_large();
    return std::nullopt;
}

/// Moves to the next byte of a string that matters, and says whether there is one yet.
bool Framer::skip_string(std::size_t end) {
    const std::size_t from = position_;
    while ((position_ += std::strcspn(&buffer_[position_], "\"\\\n")) < end && buffer_[position_] == '\0') {
        ++position_;
    }
    position_ = std::min(position_, end);
    column_ += position_ - from;
    return position_ < end;
}

/// From within a word in a list, moves to the last byte of the words that follow it with "," or ", " between them.
/// A tensor's values are megabytes of that, in lengths that no branch predictor can follow.
void Framer::skip_listed_words(std::size_t end) {
    const auto part_at = [this](std::size_t at) { return list_parts[static_cast<unsigned char>(buffer_[at])]; };
    std::size_t last = position_;
    while ((part_at(last).followers & part_at(last + 1).kind) != 0) ++last;
    last = std::min(last, end - 1);
    while (!is_word(buffer_[last])) --last;
    column_ += last - position_;
    position_ = last;
}

bool Framer::accept(char c) {
    if (token_ == Token::String || token_ == Token::Escape) {
        if (c == '\n') return false;
        token_ = token_ == Token::Escape ? Token::String : c == '\\' ? Token::Escape : Token::None;
        return true;
    }
    if (token_ == Token::Word && is_word(c)) return true;
    token_ = Token::None;
    if (is_space(c)) return true;

    const bool may_close =
        expect_ == Expect::ValueOrClose || expect_ == Expect::KeyOrClose || expect_ == Expect::CommaOrClose;
    if (may_close && c == (open_.back() == '{' ? '}' : ']')) {
        open_.pop_back();
        expect_ = Expect::CommaOrClose;
        return true;
    }
    switch (expect_) {
    case Expect::Value:
    case Expect::ValueOrClose: return accept_value(c);
    case Expect::Key:
    case Expect::KeyOrClose:
        if (c == '"') token_ = Token::String;
        expect_ = Expect::Colon;
        return c == '"';
    case Expect::Colon: expect_ = Expect::Value; return c == ':';
    case Expect::CommaOrClose: expect_ = open_.back() == '{' ? Expect::Key : Expect::Value; return c == ',';
    }
    return false;
}

bool Framer::accept_value(char c) {
    if (c == '{' || c == '[') {
        open_ += c;
        expect_ = c == '{' ? Expect::KeyOrClose : Expect::ValueOrClose;
        return true;
    }
    if (c != '"' && !is_word(c)) return false;
    token_ = c == '"' ? Token::String : Token::Word;
    expect_ = Expect::CommaOrClose;
    return true;
}

/// A line that starts with no bracket is no request. The parser says whether it is JSON at all.
std::optional<Frame> Framer::scan_bare_line() {
    for (; position_ < buffer_.size(); ++position_) {
        if (buffer_[position_] != '\n') {
            track_wreck(buffer_[position_]);
            continue;
        }
        mode_ = Mode::Wreck;
        if (position_ - start_ > limits_.bytes) return too_large();
        return Frame{.text = std::string_view(buffer_).substr(start_, position_ - start_)};
    }
    return std::nullopt;
}

std::optional<Frame> Framer::scan_wreck() {
    for (; position_ < buffer_.size(); ++position_) {
        const char c = buffer_[position_];
        const bool starts_line = wreck_.line_is_blank && !is_space(c);
        if (starts_line && ends_wreck(c)) {
            mode_ = Mode::Between;
            break;
        }
        const bool looks_like_request = starts_line && column_ == 0 && c == '{';
        track_wreck(c);
        if (looks_like_request) {
            // Its sender may think so too, and be waiting.
            ++position_;
            return Frame{.error = Error(Status::InvalidArgument,
                                        "skipped a line inside the broken message before it: close that message's "
                                        "brackets, or connect again")};
        }
    }
    return std::nullopt;
}

void Framer::track_wreck(char c) {
    if (c == '\n') {
        if (!wreck_.line_is_blank) ++wreck_.lines;
        column_ = 0;
        token_ = Token::None;
        wreck_.line_is_blank = true;
        return;
    }
    ++column_;
    if (is_space(c)) return;
    wreck_.line_is_blank = false;
    if (token_ == Token::Escape) {
        token_ = Token::String;
    } else if (token_ == Token::String) {
        token_ = c == '\\' ? Token::Escape : c == '"' ? Token::None : Token::String;
    } else {
        wreck_.last = c;
        if (c == '"') token_ = Token::String;
        if (is_one_of(c, "{}[]")) track_bracket(c);
    }
}

void Framer::track_bracket(char c) {
    const char kind = c == '{' || c == '}' ? '{' : '[';
    std::size_t& open = kind == '{' ? wreck_.open_objects : wreck_.open_arrays;
    if (c == kind) {
        if (wreck_.open_objects + wreck_.open_arrays == 0) wreck_.outermost = kind;
        ++open;
    } else if (open == 1 && kind == wreck_.outermost) {
        wreck_.open_objects = wreck_.open_arrays = 0;
    } else if (open > 0) {
        --open;
    }
}

/// Whether a line that starts with `first` lies beyond the broken text. In doubt it does not: a request that is
/// skipped can be sent again, and one that is run cannot be taken back.
bool Framer::ends_wreck(char first) const {
    const bool closed = wreck_.open_objects + wreck_.open_arrays == 0;
    if (wreck_.lines > 1) return closed && !is_one_of(wreck_.last, ",:");
    if (first_line_goes_on()) return false;
    const bool bare = !is_one_of(wreck_.first, "{[");
    return closed || bare || (column_ == 0 && !is_one_of(first, "\"}],:"));
}

/// Whether a broken line looks like the start of a longer text, and not like junk or a request that was cut short.
bool Framer::first_line_goes_on() const {
    const bool in_list = wreck_.open_arrays > 0;
    if (wreck_.first == '[') return in_list && (wreck_.last == ',' || wreck_.may_be_batch);
    if (wreck_.first == '{')
        return !wreck_.too_deep && (is_one_of(wreck_.last, ":[") || (in_list && is_one_of(wreck_.last, ",}")));
    return is_one_of(wreck_.last, "{[") || (is_one_of(wreck_.first, "\"}],") && is_one_of(wreck_.last, ",:"));
}

Frame Framer::complete() {
    mode_ = Mode::Between;
    const std::string_view text = std::string_view(buffer_).substr(start_, position_ - start_);
    while (position_ < buffer_.size() && is_space(buffer_[position_])) ++position_;
    return {.text = text};
}

Frame Framer::wreck(Status status, std::string message) {
    if (mode_ == Mode::Text) {
        const std::string_view sound = std::string_view(buffer_).substr(start_, position_ - start_);
        const std::size_t last = sound.find_last_not_of(" \t\r\n");
        wreck_.open_objects = static_cast<std::size_t>(std::ranges::count(open_, '{'));
        wreck_.outermost = sound.front();
        const char second = buffer_[std::min(buffer_.find_first_not_of(" \t\r\n", start_ + 1), position_)];
        wreck_.may_be_batch = std::isalnum(static_cast<unsigned char>(second)) == 0 && !is_one_of(second, "[\"-");
        wreck_.open_arrays = open_.size() - wreck_.open_objects;
        wreck_.last = token_ == Token::String || last == std::string_view::npos ? '"' : sound[last];
        wreck_.line_is_blank = sound.find('\n', last) != std::string_view::npos;
        wreck_.lines = static_cast<std::size_t>(std::ranges::count(sound.substr(0, last), '\n'));
        if (wreck_.line_is_blank) ++wreck_.lines;
        if (token_ == Token::Word) token_ = Token::None;
    }
    mode_ = Mode::Wreck;
    return {.error = Error(status, std::move(message))};
}

Frame Framer::too_large() {
    return wreck(Status::ResourceExhausted,
                 fmt::format("the message is larger than the limit of {} bytes (max-message-bytes)", limits_.bytes));
}

}  // namespace tpud::rpc
