#pragma once

#include <charconv>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lib/base/error.hpp"
#include "lib/base/text.hpp"

namespace CLI {
class App;
class Option;
}  // namespace CLI

/// Flags and arguments, on CLI11. Its header takes longer to compile than all of ours, so only one file includes it.
namespace tpud::options {

/// A handle on one option, for saying more about it. The CommandLine owns the option.
class Option {
public:
    explicit Option(CLI::Option* option) : option_(option) {}

    Option required() const;
    /// Refuses a number outside these bounds.
    Option range(double least, double most) const;
    Option from_environment(const std::string& variable) const;

private:
    CLI::Option* option_;
};

inline void read_value(std::string_view text, std::string& value) { value = text; }

template <typename T>
    requires std::is_arithmetic_v<T>
void read_value(std::string_view text, T& value) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size()) {
        fail(Status::InvalidArgument, "{} is not a {}number in range", quote(text), std::integral<T> ? "whole " : "");
    }
}

template <NamedEnum E>
void read_value(std::string_view text, E& value) {
    const std::optional<E> named = from_name<E>(text);
    if (!named) fail(Status::InvalidArgument, "{} is not one of {}", quote(text), join(enum_names<E>));
    value = *named;
}

template <typename T>
void read_value(std::string_view text, std::optional<T>& value) {
    read_value(text, value.emplace());
}

template <typename T>
void read_value(std::string_view text, std::vector<T>& values) {
    read_value(text, values.emplace_back());
}

/// A handle on a program or one of its verbs. The variables given to it must outlive the parse.
class Command {
public:
    /// Options of the commands above it are accepted after it as well.
    Command verb(const std::string& name, const std::string& help) const;
    void alias(const std::string& name) const;
    /// One of its verbs has to follow it.
    void require_verb() const;
    /// Text for the end of its help.
    void footer(const std::string& text) const;
    /// Called during the parse if this command was named.
    void on_chosen(std::function<void()> action) const;

    Option flag(const std::string& names, bool& value, const std::string& help) const;

    /// `names` is "--long", "-s,--long", or a bare word for a positional argument. A vector takes many values.
    template <typename T>
    Option option(const std::string& names, const std::string& placeholder, T& value, const std::string& help) const {
        constexpr bool many = requires { value.emplace_back(); };
        return add(names, placeholder, help, many, [&value](std::string_view text) { read_value(text, value); });
    }

protected:
    explicit Command(CLI::App* app) : app_(app) {}
    CLI::App* app() const { return app_; }

private:
    Option add(const std::string& names, const std::string& placeholder, const std::string& help, bool many,
               std::function<void(std::string_view)> read) const;

    CLI::App* app_;
};

class CommandLine : public Command {
public:
    CommandLine(const std::string& program, const std::string& summary);
    ~CommandLine();
    CommandLine(const CommandLine&) = delete;
    CommandLine& operator=(const CommandLine&) = delete;

    /// Returns false if it has printed the help or the version instead. Throws `InvalidArgument` for bad usage.
    bool parse(int argc, const char* const* argv) const;

    /// After parse(): gives `--name` a value from elsewhere, unless the command line gave it one.
    void fill_in(const std::string& name, const std::string& value) const;

private:
    explicit CommandLine(std::unique_ptr<CLI::App> owned);

    std::unique_ptr<CLI::App> owned_;
};

}  // namespace tpud::options
