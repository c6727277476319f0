#include "hal/deadline.hpp"

#include <condition_variable>
#include <mutex>

#include "hal/fault.hpp"

namespace tpud::hal {

void Deadline::check(std::string_view awaited) const {
    if (token_.stop_requested()) throw fault(Cause::Cancelled, fmt::format("cancelled while waiting for {}", awaited));
    if (now() >= at_) throw fault(Cause::Stalled, fmt::format("timed out waiting for {}", awaited));
}

void Deadline::sleep(Duration time, std::string_view awaited) const {
    if (time > 0s) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any().wait_until(lock, token_, std::min(now() + time, at_), [] { return false; });
    }
    check(awaited);
}

}  // namespace tpud::hal
