#include "lib/base/error.hpp"

#include <new>
#include <system_error>
#include <utility>

namespace tpud {
namespace {

Status status_of_errno(int number) {
    switch (number) {
    case ENOENT: return Status::NotFound;
    case EACCES:
    case EPERM: return Status::PermissionDenied;
    case EAGAIN:
    case EDQUOT:
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case ENOSPC: return Status::ResourceExhausted;
    case ECONNREFUSED:
    case ECONNRESET:
    case EPIPE: return Status::Unavailable;
    default: return Status::FailedPrecondition;
    }
}

}  // namespace

Error::Error(Status status, std::string message, std::string reason, std::string hint)
    : status_(status), message_(std::move(message)), reason_(std::move(reason)), hint_(std::move(hint)) {}

Error Error::current() {
    try {
        throw;
    } catch (const Error& error) {
        return error;
    } catch (const std::bad_alloc&) {
        return {Status::ResourceExhausted, "out of memory"};
    } catch (const std::system_error& error) {
        return {status_of_errno(error.code().value()), error.what()};
    } catch (const std::exception& error) {
        return {Status::Internal, error.what()};
    }
}

Error Error::within(std::string_view context) const {
    return {status_, fmt::format("{}: {}", context, message_), reason_, hint_};
}

void detail::fail(Status status, fmt::string_view format, fmt::format_args args) {
    throw Error(status, fmt::vformat(format, args));
}

void detail::fail_errno(int number, fmt::string_view format, fmt::format_args args) {
    throw Error(status_of_errno(number), fmt::vformat(format, args) + ": " + std::generic_category().message(number));
}

}  // namespace tpud
