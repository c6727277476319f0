#pragma once

#include <functional>
#include <type_traits>

#include "lib/base/error.hpp"

namespace tpud::delegate {

/// Gives the program one line of valid UTF-8, in whichever way the interface that it called has for that.
using Reporter = std::function<void(const char* line)>;

/// Writes the cause and the remedy to standard error, and returns that line.
std::string tell(const Error& error);

/// Tells of the exception being handled. Programs often swallow our text, so it goes to standard error as well.
void report_current(const Reporter& reporter) noexcept;

/// Every call from outside goes through this, so that no exception leaves the library. After a failure the result is
/// null, empty or false.
template <typename Work>
std::invoke_result_t<Work> guarded(Work work, const Reporter& reporter = {}) noexcept {
    try {
        return work();
    } catch (const std::exception&) {
        report_current(reporter);
        return {};
    }
}

}  // namespace tpud::delegate
