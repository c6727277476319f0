#include "drivers/sim/driver.hpp"
#include "tests/conformance/rig.hpp"

namespace tpud::conformance {
namespace {

class SimRig final : public Rig {
public:
    std::unique_ptr<hal::Driver> make_driver() override {
        std::unique_ptr<hal::Driver> driver = sim::make_driver(1, 0);
        driver_ = driver.get();
        port_ = driver->ports().front();
        return driver;
    }

    void unplug() override { inject("unplug"); }
    void replug() override { inject("replug"); }
    void set_held_by_other(bool held) override { inject(held ? "external" : "clear"); }
    void hang_next_run() override { inject("hang"); }
    void wedge() override { inject("wedge"); }
    void set_temperature(std::optional<double> celsius) override {
        inject(celsius ? "overheat" : "bad_sensor", celsius);
    }

private:
    void inject(const char* fault, std::optional<double> celsius = {}) {
        driver_->inject(port_, {.fault = fault, .celsius = celsius});
    }

    hal::Driver* driver_ = nullptr;
    hal::Port port_;
};

}  // namespace

std::unique_ptr<Rig> make_rig() { return std::make_unique<SimRig>(); }

}  // namespace tpud::conformance
