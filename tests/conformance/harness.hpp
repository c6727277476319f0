#pragma once

#include <doctest/doctest.h>

#include "hal/device.hpp"

namespace tpud::conformance {

/// One Device on a loop that runs only while a test waits, with telemetry and waits much quicker than the product's.
class Harness {
public:
    using Outcome = hal::Device::Outcome;

    static hal::Policy quick_policy() { return {.hold_off = 50ms, .cool_down = 20ms}; }

    explicit Harness(std::unique_ptr<hal::Driver> driver, hal::Policy policy = quick_policy())
        : driver_(std::move(driver)) {
        driver_->watch(loop_, [this] { device().refresh(); });
        device_.emplace(
            loop_, *driver_,
            hal::Device::Setup{.name = "test",
                               .port = driver_->ports().at(0),
                               .policy = policy,
                               .on_notice = [this](const hal::Notice& notice) { notices.push_back(notice); }});
        device().refresh();
    }

    hal::Device& device() { return *device_; }
    hal::Driver& driver() { return *driver_; }
    const hal::DeviceStatus& status() { return device().status(); }
    std::string state() { return std::string(name_of(status().state)); }

    void wait_until(const std::function<bool()>& condition) {
        const Instant deadline = now() + 60s;
        Timer pause(loop_, [this] { loop_.stop(); });
        while (!condition()) {
            REQUIRE_MESSAGE(now() < deadline, "gave up waiting; the device is ", state());
            pause.start(1ms);
            loop_.run();
            if (!condition() && device().at_rest()) device().tick();
        }
    }

    void wait_for(hal::State wanted) {
        wait_until([&] { return status().state == wanted && device().at_rest(); });
    }

    /// Gives `start` a callback, and returns what that is called with.
    template <typename Result>
    Result await(const auto& start) {
        const auto result = std::make_shared<std::optional<Result>>();
        start([result](const Result& value) { *result = value; });
        wait_until([&] { return result->has_value(); });
        return **result;
    }

    Outcome initialize() {
        return await<Outcome>([&](const auto& done) { device().initialize(done); });
    }
    Outcome shutdown(bool force = false) {
        return await<Outcome>([&](const auto& done) { device().shutdown(force, done); });
    }
    Outcome reset() {
        return await<Outcome>([&](const auto& done) { device().reset(false, done); });
    }
    Outcome check() {
        return await<Outcome>([&](const auto& done) { device().check(done); });
    }

    std::vector<hal::Notice> notices;

private:
    EventLoop loop_;
    std::unique_ptr<hal::Driver> driver_;
    std::optional<hal::Device> device_;
};

inline std::string reason_of(const Failure& failure) { return failure ? failure->reason() : "none"; }

}  // namespace tpud::conformance
