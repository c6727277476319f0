#pragma once

#include <algorithm>
#include <utility>

#include "lib/options/command_line.hpp"

namespace tpud::emulator {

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

    template <typename T>
    T value() {
        T parsed{};
        options::read_value(next(), parsed);
        return parsed;
    }

    template <typename T>
    T number(T least, T most) {
        const T parsed = value<T>();
        if (parsed >= least && parsed <= most) return parsed;
        fail(Status::InvalidArgument, "{} is not from {} to {}", parsed, least, most);
    }

    void expect_end() const {
        if (!empty()) fail(Status::InvalidArgument, "{} is one argument too many", quote(peek()));
    }

private:
    void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size())); }

    std::string_view rest_;
};

}  // namespace tpud::emulator
