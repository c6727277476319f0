#include "lib/base/time.hpp"

#include <fmt/core.h>

#include <array>
#include <ctime>

namespace tpud {

std::string to_rfc3339(WallTime time) {
    const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
    std::tm utc{};
    ::gmtime_r(&seconds, &utc);
    std::array<char, 32> text{};
    std::strftime(text.data(), text.size(), "%FT%T", &utc);
    return fmt::format("{}.{:03}Z", text.data(), time.time_since_epoch() / 1ms % 1000);
}

}  // namespace tpud
