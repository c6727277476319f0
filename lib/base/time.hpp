#pragma once

#include <chrono>
#include <string>

namespace tpud {

using namespace std::chrono_literals;

using Duration = std::chrono::nanoseconds;
/// For deadlines and intervals: it never jumps.
using Instant = std::chrono::steady_clock::time_point;
/// For people and saved files.
using WallTime = std::chrono::system_clock::time_point;

inline Instant now() { return std::chrono::steady_clock::now(); }
inline WallTime wall_now() { return std::chrono::system_clock::now(); }

constexpr double to_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }
constexpr Duration from_seconds(double seconds) {
    return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(seconds));
}

/// As in 2027-01-02T13:14:19.250Z.
std::string to_rfc3339(WallTime time);

}  // namespace tpud
