#include "drivers/coral/driver.hpp"

#include <map>

#include "drivers/coral/hardware.hpp"
#include "drivers/coral/usb.hpp"
#include "lib/coral/sysfs.hpp"
#include "lib/runtime/log.hpp"

namespace tpud::coral {
namespace {

class CoralDriver final : public hal::Driver {
public:
    explicit CoralDriver(FirmwareSettings firmware) : shared_(std::make_shared<Shared>(std::move(firmware))) {
        shared_->firmware.find();
    }

    Identity identity() const override {
        return {.name = "coral", .name_prefix = "tpu", .device_type = "TPU", .simulated = false};
    }

    void watch(EventLoop& loop, std::function<void()> changed) override {
        udev_.emplace(loop, [this, changed = std::move(changed)] {
            shared_->news.announce();
            changed();
        });
    }

    std::vector<hal::Port> ports() override {
        std::vector<hal::Port> ports;
        unless_blind([&] {
            std::vector<Stick> sticks = find_sticks();
            last_names_.clear();
            for (Stick& stick : sticks) {
                ports.push_back({std::move(stick.port)});
                last_names_[ports.back()] = std::move(stick.name);
            }
        });
        return ports;
    }

    std::optional<hal::Sighting> look(const hal::Port& port) override {
        std::optional<Stick>& stick = last_seen_[port];
        unless_blind([&] { stick = stick_at(port); });
        if (!stick) return std::nullopt;
        hal::Sighting sighting{
            .location = stick->location(),
            .enumeration = hal::Enumeration{std::uint64_t{stick->address.bus} << 32 | stick->address.device},
            .link = stick->super_speed() ? hal::Link::Usb3 : hal::Link::Usb2,
            .bootloader = stick->bootloader,
            .claimed = stick->claimed(),
        };
        if (auto concern = shared_->firmware.concern()) sighting.concerns.push_back(std::move(*concern));
        if (const auto fault = stick->claimed() ? std::nullopt : node_fault(*stick)) {
            sighting.concerns.push_back({hal::Health::Warn, fault->reason(), fault->message(), fault->hint()});
        }
        return sighting;
    }

    std::unique_ptr<hal::Hardware> hardware(const hal::Port& port) override { return make_hardware(port, shared_); }

    void import_firmware(ByteView file) override { shared_->firmware.import(file); }

private:
    /// With no descriptor to read sysfs with, the bus counts as unchanged: a stick that is open goes on working.
    static void unless_blind(const std::function<void()>& read) {
        try {
            read();
        } catch (const Error& error) {
            log::debug("cannot look at the bus: {}", error.message());
        }
    }

    std::optional<Stick> stick_at(const hal::Port& port) const {
        if (const auto known = last_names_.find(port); known != last_names_.end()) {
            if (auto stick = read_stick(known->second); stick && stick->port == port.path) return stick;
        }
        return find_stick(port.path);
    }

    std::shared_ptr<Shared> shared_;
    std::optional<UdevWatch> udev_;
    /// Spares each look() a walk over the whole bus.
    std::map<hal::Port, std::string> last_names_;
    std::map<hal::Port, std::optional<Stick>> last_seen_;
};

}  // namespace

std::unique_ptr<hal::Driver> make_driver(FirmwareSettings firmware) {
    return std::make_unique<CoralDriver>(std::move(firmware));
}

}  // namespace tpud::coral
