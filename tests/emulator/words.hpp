#pragma once

#include <charconv>

#include "lib/base/error.hpp"
#include "lib/base/text.hpp"

namespace tpud::emulator {

template <NamedEnum E>
E parse_name(std::string_view word) {
    if (const auto value = from_name<E>(word)) return *value;
    fail(Status::InvalidArgument, "{} is not one of {}", quote(word), join(enum_names<E>));
}

/// The words of a command, read from the left.
class Words {
public:
    explicit Words(std::string_view line) : rest_(line) { skip_spaces(); }

    bool empty() const { return rest_.empty(); }
    std::string_view peek() const { return rest_.substr(0, rest_.find(' ')); }
    std::string_view rest() { return std::exchange(rest_, {}); }

    std::string_view next() {
        if (empty()) fail(Status::InvalidArgument, "an argument is missing");
        const std::string_view word = peek();
        rest_.remove_prefix(word.size());
        skip_spaces();
        return word;
    }

    /// Takes the next word if it is this one.
    bool accept(std::string_view word) { return peek() == word && !next().empty(); }

    template <NamedEnum E>
    E name() {
        return parse_name<E>(next());
    }

    template <typename T>
    T number(T least, T most) {
        const std::string_view word = next();
        T value{};
        const auto [end, error] = std::from_chars(word.begin(), word.end(), value);
        if (error == std::errc() && end == word.end() && value >= least && value <= most) return value;
        fail(Status::InvalidArgument, "{} is not a number from {} to {}", quote(word), least, most);
    }

    void expect_end() const {
        if (!empty()) fail(Status::InvalidArgument, "{} is one argument too many", quote(peek()));
    }

private:
    void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size())); }

    std::string_view rest_;
};

}  // namespace tpud::emulator
