#include "drivers/sim/driver.hpp"

#include <map>

#include "drivers/sim/hardware.hpp"
#include "lib/base/error.hpp"

namespace tpud::sim {
namespace {

class SimDriver final : public hal::Driver {
public:
    SimDriver(int count, double time_scale) : time_scale_(time_scale) {
        for (int slot = 0; slot < count; ++slot) {
            slots_.push_back({fmt::format("slot {}", slot)});
            sticks_.emplace(slots_.back(), std::make_shared<Stick>());
        }
    }

    Identity identity() const override {
        return {.name = "sim", .name_prefix = "sim", .device_type = "SIM", .simulated = true};
    }

    void watch(EventLoop& /*loop*/, std::function<void()> changed) override { changed_ = std::move(changed); }

    std::vector<hal::Port> ports() override {
        std::vector<hal::Port> occupied = slots_;
        std::erase_if(occupied, [this](const hal::Port& port) { return !look(port); });
        return occupied;
    }

    std::optional<hal::Sighting> look(const hal::Port& port) override {
        const auto found = sticks_.find(port);
        if (found == sticks_.end()) return std::nullopt;
        Stick& stick = *found->second;
        const std::lock_guard lock(stick.mutex);
        if (!stick.plugged_in) return std::nullopt;
        return hal::Sighting{.location = port.path,
                             .enumeration = stick.enumeration,
                             .bootloader = !stick.has_firmware,
                             .claimed = stick.claimed_by_tpud || stick.claimed_by_other};
    }

    std::unique_ptr<hal::Hardware> hardware(const hal::Port& port) override {
        return make_hardware(stick_at(port), time_scale_);
    }

    void inject(const hal::Port& port, const hal::Injection& injection) override {
        stick_at(port)->inject(injection);
        changed_();
    }

private:
    std::shared_ptr<Stick> stick_at(const hal::Port& port) const {
        const auto found = sticks_.find(port);
        if (found == sticks_.end()) fail(Status::FailedPrecondition, "{} is not simulated in this run", port.path);
        return found->second;
    }

    double time_scale_;
    std::vector<hal::Port> slots_;
    std::map<hal::Port, std::shared_ptr<Stick>> sticks_;
    std::function<void()> changed_ = [] {};
};

}  // namespace

std::unique_ptr<hal::Driver> make_driver(int count, double time_scale) {
    return std::make_unique<SimDriver>(count, time_scale);
}

}  // namespace tpud::sim
