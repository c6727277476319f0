#include "hal/device_status.hpp"

#include <algorithm>

#include "hal/fault.hpp"

namespace tpud::hal {
namespace {

Concern concern_from(Health severity, const Error& error) {
    return {severity, std::string(name_of(cause_of(error))), error.message(), error.hint()};
}

std::optional<Concern> concern_for_state(const DeviceStatus& status) {
    if (status.state == State::Missing) {
        return Concern{status.adopted ? Health::Fail : Health::Warn, "missing", "the device is no longer plugged in",
                       "check the cable and the power supply, or use 'tpuctl forget' if it was removed for good"};
    }
    if (status.state == State::External && status.adopted) {
        return concern_from(Health::Fail, fault(Cause::Held, "another program holds the device"));
    }
    if (!status.fault) return std::nullopt;
    const bool passing = status.state == State::Recovering && !status.thermal.must_park();
    return concern_from(passing ? Health::Warn : Health::Fail, *status.fault);
}

}  // namespace

std::vector<Concern> concerns_of(const DeviceStatus& status) {
    std::vector<Concern> concerns;
    if (auto concern = concern_for_state(status)) concerns.push_back(std::move(*concern));
    if (status.resets.flapping(now())) {
        concerns.push_back({Health::Warn, "flapping",
                            fmt::format("{} or more resets within {} minutes", ResetLog::flapping_resets,
                                        ResetLog::flapping_window / 1min),
                            "'tpuctl events' shows their causes; suspect the cable and the power supply first"});
    }
    if (status.state == State::Ready && status.thermal.throttling()) {
        concerns.push_back({Health::Warn, "hot",
                            fmt::format("the device is hot, so its clock is held at {}",
                                        name_of(status.thermal.limit(status.chosen_clock))),
                            "give the device more air, or lower its clock"});
    }
    if (status.state == State::Ready && !status.celsius) {
        concerns.push_back({Health::Warn, "no_temperature", "the sensor gives no reading, so heat goes unguarded",
                            "try 'tpuctl reset'; until it reads again, avoid the clock 'max'"});
    }
    if (!status.sighting) return concerns;

    if (status.sighting->link == Link::Usb2) {
        concerns.push_back({Health::Warn, "usb2", "the link is USB 2, which makes models several times slower",
                            "use a USB 3 port and a USB 3 cable"});
    }
    for (const Concern& concern : status.sighting->concerns) {
        if (std::ranges::count(concerns, concern.reason, &Concern::reason) == 0) concerns.push_back(concern);
    }
    return concerns;
}

Health health_of(const std::vector<Concern>& concerns) {
    return concerns.empty() ? Health::Ok : std::ranges::max_element(concerns, {}, &Concern::severity)->severity;
}

}  // namespace tpud::hal
