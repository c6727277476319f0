#pragma once

#include <stop_token>
#include <string_view>

#include "lib/base/time.hpp"

namespace tpud::hal {

/// When a hardware step must give up: at a time, or sooner if the HAL cancels it.
/// A driver that waits in its own way wakes itself with a std::stop_callback on token().
class Deadline {
public:
    explicit Deadline(Duration allowed, std::stop_token token = {}) : at_(now() + allowed), token_(std::move(token)) {}

    Instant at() const { return at_; }
    const std::stop_token& token() const { return token_; }
    bool passed() const { return token_.stop_requested() || now() >= at_; }

    /// The same deadline, but no later than `allowed` from now.
    Deadline at_most(Duration allowed) const { return Deadline(std::min(allowed, at_ - now()), token_); }

    /// Once passed, throws the fault `Cancelled` or `Stalled`, naming what was awaited.
    void check(std::string_view awaited) const;

    /// Sleeps, but throws as check() does if the deadline comes first.
    void sleep(Duration time, std::string_view awaited) const;

private:
    Instant at_;
    std::stop_token token_;
};

}  // namespace tpud::hal
