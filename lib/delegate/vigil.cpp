#include "lib/delegate/vigil.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include "lib/delegate/report.hpp"

namespace tpud::delegate {
namespace {

/// A daemon that is not there cannot announce its return. Waits for a device are on events.
constexpr Duration retry_interval = 50ms;

bool may_pass(const Error& error) {
    constexpr std::array statuses{Status::Unavailable, Status::Cancelled, Status::DeadlineExceeded};
    constexpr std::array<std::string_view, 3> reasons{"no_such_handle", "no_such_device", "queue_full"};
    return std::ranges::count(statuses, error.status()) > 0 || std::ranges::count(reasons, error.reason()) > 0;
}

}  // namespace

void Vigil::note(const Error& obstacle) {
    if (std::exchange(noted_, obstacle.message()) != obstacle.message()) tell(obstacle.within("waiting"));
}

void Vigil::endure(const Error& error) {
    // A socket that is being made again appears a moment before it has its group.
    const bool coming_back = !noted_.empty() && error.reason() == "no_access";
    if (!may_pass(error) && !coming_back) throw error;
    if (now() >= deadline_) {
        throw Error(
            error.status(), fmt::format("gave up after {:g} s: {}", to_seconds(patience_.bound), error.message()),
            error.reason(), error.hint().empty() ? "see 'tpuctl status' and 'tpuctl ps' on the host" : error.hint());
    }
    note(error);
    std::this_thread::sleep_until(std::min(now() + retry_interval, deadline_));
}

}  // namespace tpud::delegate
