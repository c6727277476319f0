#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <exception>
#include <string>
#include <string_view>

#include "lib/base/enum_names.hpp"

namespace tpud {

/// What a caller can do about a failure. The names are part of the protocol.
enum class Status {
    InvalidArgument,
    NotFound,
    FailedPrecondition,
    OutOfRange,
    DeadlineExceeded,
    Cancelled,
    Unavailable,
    ResourceExhausted,
    PermissionDenied,
    Unimplemented,
    Internal,
};

constexpr auto names_of(Status) {
    return names("INVALID_ARGUMENT", "NOT_FOUND", "FAILED_PRECONDITION", "OUT_OF_RANGE", "DEADLINE_EXCEEDED",
                 "CANCELLED", "UNAVAILABLE", "RESOURCE_EXHAUSTED", "PERMISSION_DENIED", "UNIMPLEMENTED", "INTERNAL");
}

/// The project's one kind of failure. It is thrown within a thread, and passed as a value between threads.
class Error : public std::exception {
public:
    /// `reason` is a stable word for programs, such as "firmware_missing". `hint` is a person's next step.
    Error(Status status, std::string message, std::string reason = {}, std::string hint = {});

    /// The exception being handled, as an Error. Call it only inside a catch block.
    static Error current();

    Status status() const { return status_; }
    const std::string& message() const { return message_; }
    const std::string& reason() const { return reason_; }
    const std::string& hint() const { return hint_; }
    const char* what() const noexcept override { return message_.c_str(); }

    /// The same failure, with "context: " before its message.
    Error within(std::string_view context) const;

private:
    Status status_;
    std::string message_;
    std::string reason_;
    std::string hint_;
};

namespace detail {
[[noreturn]] void fail(Status status, fmt::string_view format, fmt::format_args args);
[[noreturn]] void fail_errno(int number, fmt::string_view format, fmt::format_args args);
}  // namespace detail

template <typename... Args>
[[noreturn]] void fail(Status status, fmt::format_string<const Args&...> format, const Args&... args) {
    detail::fail(status, format, fmt::make_format_args(args...));
}

/// Throws for the system call that has just failed: the message ends with errno's text, and errno picks the status.
template <typename... Args>
[[noreturn]] void fail_errno(fmt::format_string<const Args&...> format, const Args&... args) {
    detail::fail_errno(errno, format, fmt::make_format_args(args...));
}

}  // namespace tpud
