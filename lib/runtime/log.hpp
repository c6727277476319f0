#pragma once

#include <fmt/core.h>

#include "lib/base/enum_names.hpp"

/// The daemon's log. Thread-safe. spdlog stays behind this header, which keeps builds quick.
namespace tpud::log {

enum class Level { Debug, Info, Warning, Error };

constexpr auto names_of(Level) { return names("debug", "info", "warning", "error"); }

/// Logs to the journal when standard error is connected to it, and to standard error otherwise.
void start(Level threshold);

/// One message is one line: control characters in it are escaped.
void write(Level level, fmt::string_view format, fmt::format_args args);

template <typename... Args>
void at(Level level, fmt::format_string<const Args&...> format, const Args&... args) {
    write(level, format, fmt::make_format_args(args...));
}

template <typename... Args>
void debug(fmt::format_string<const Args&...> format, const Args&... args) {
    at(Level::Debug, format, args...);
}

template <typename... Args>
void info(fmt::format_string<const Args&...> format, const Args&... args) {
    at(Level::Info, format, args...);
}

template <typename... Args>
void warning(fmt::format_string<const Args&...> format, const Args&... args) {
    at(Level::Warning, format, args...);
}

template <typename... Args>
void error(fmt::format_string<const Args&...> format, const Args&... args) {
    at(Level::Error, format, args...);
}

}  // namespace tpud::log
