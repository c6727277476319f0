#include "drivers/sim/hardware.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "hal/fault.hpp"
#include "hal/job.hpp"
#include "hal/policy.hpp"

namespace tpud::sim {
namespace {

using hal::Cause;
using hal::Deadline;
using Lock = std::unique_lock<std::mutex>;

// A register access is taken to cost one USB microframe, 125 µs. The rest is published for real sticks.
constexpr Duration firmware_time = 450ms;
constexpr Duration open_time = 6500us;
constexpr Duration close_time = 4875us;
constexpr Duration request_time = 125us;
constexpr Duration port_reset_time = 150ms;
constexpr Duration run_overhead = 150us;
/// At the clock `max`. With the transfers, it puts MobileNet v1 at 2.3 ms.
constexpr double compute_seconds_per_parameter_byte = 0.22e-9;
constexpr double heat_at_full_load_and_max = 20;
constexpr double thermal_time_constant_seconds = 10;

int slowdown(hal::Clock clock) { return 1 << (static_cast<int>(hal::Clock::Max) - static_cast<int>(clock)); }

/// Byte k of output i is byte (k + i) mod 32 of SHA-256(SHA-256(model) ‖ SHA-256(input 0) ‖ SHA-256(input 1) ‖ ...).
/// Without its parameters a real chip gives garbage and no error; here the seed lacks the model.
void fill_outputs(const model::Model& model, bool has_parameters, std::span<const ByteView> inputs,
                  std::span<const MutableByteView> outputs) {
    Bytes seed;
    if (has_parameters) seed.assign(model.digest().begin(), model.digest().end());
    for (const ByteView input : inputs) std::ranges::copy(sha256(input), std::back_inserter(seed));

    Digest pattern = sha256(seed);
    for (const MutableByteView output : outputs) {
        for (std::size_t at = 0; at < output.size(); at += pattern.size()) {
            std::copy_n(pattern.begin(), std::min(pattern.size(), output.size() - at), output.data() + at);
        }
        std::ranges::rotate(pattern, pattern.begin() + 1);
    }
}

class SimHardware final : public hal::Hardware {
public:
    SimHardware(std::shared_ptr<Stick> stick, double time_scale) : stick_(std::move(stick)), time_scale_(time_scale) {}
    ~SimHardware() override { SimHardware::release(); }

    void open(hal::Clock clock, const Deadline& deadline) override {
        // The kernel's usual 50 µs of slack would be added to every run.
        ::prctl(PR_SET_TIMERSLACK, 1UL);
        Lock lock(stick_->mutex);
        claim();
        if (stick_->starts_to_fail > 0) {
            --stick_->starts_to_fail;
            throw hal::fault(Cause::Refused, "the device would not start (injected fail_initialize)");
        }
        if (!stick_->has_firmware) {
            spend(lock, firmware_time, deadline, "the firmware");
            stick_->has_firmware = true;
            stick_->enumerate_again();
            claim();
        }
        spend(lock, open_time, deadline, "the core to start");
        clock_ = clock;
        parameters_.clear();
    }

    void close(const Deadline& deadline) override {
        Lock lock(stick_->mutex);
        if (stick_->stops_to_fail > 0) {
            --stick_->stops_to_fail;
            throw hal::fault(Cause::Refused, "the device would not stop (injected fail_shutdown)");
        }
        if (held_) spend(lock, close_time, deadline, "the core to stop");
    }

    void release() noexcept override {
        const Lock lock(stick_->mutex);
        if (held_) stick_->claimed_by_tpud = false;
        held_.reset();
    }

    hal::Reading probe(const Deadline& deadline) override {
        Lock lock(stick_->mutex);
        spend(lock, request_time, deadline, "the temperature");
        warm_up();
        if (stick_->sensor_dead) return {};
        // The real sensor counts in quarters of a degree.
        return {.celsius = std::round(stick_->forced_celsius.value_or(stick_->celsius) * 4) / 4};
    }

    void settle(const Deadline& deadline) override {
        Lock lock(stick_->mutex);
        if (!held_) claim();
        spend(lock, request_time, deadline, "a control request");
    }

    void reset_port(const Deadline& deadline) override {
        Lock lock(stick_->mutex);
        if (stick_->wedged) stick_->plugged_in = false;
        spend(lock, port_reset_time, deadline, "the port reset");
    }

    void upload(const model::Model& model, const Deadline& deadline) override {
        Lock lock(stick_->mutex);
        spend(lock, hal::expected_upload(model, hal::Link::Usb3), deadline, "the parameters");
        if (std::exchange(token_, model.caching_token()) != model.caching_token()) parameters_.clear();
        parameters_.insert(model.digest());
    }

    void execute(const model::Model& model, std::span<const ByteView> inputs, std::span<const MutableByteView> outputs,
                 const Deadline& deadline) override {
        const Instant began = now();
        if (!model.caching()) parameters_.clear();
        fill_outputs(model, !model.caching() || parameters_.contains(model.digest()), inputs, outputs);

        const auto parameter_bytes = static_cast<double>(model.cached_parameter_bytes() + model.main().parameter_bytes);
        const Duration cost = run_overhead + hal::expected_transfers(model, hal::Link::Usb3) +
                              from_seconds(parameter_bytes * compute_seconds_per_parameter_byte) * slowdown(clock_);
        Lock lock(stick_->mutex);
        if (stick_->runs_to_hang > 0) {
            --stick_->runs_to_hang;
            wait(lock, deadline.at(), deadline, "the run to finish");
        }
        wait(lock, began + scaled(cost), deadline, "the run to finish");
        busy_ += now() - began;
    }

private:
    void claim() {
        held_ = stick_->enumeration;
        check_hold();
        stick_->claimed_by_tpud = true;
    }

    bool unplugged() const { return !stick_->plugged_in || held_ != stick_->enumeration; }

    void check_hold() const {
        if (unplugged()) throw hal::fault(Cause::Unplugged, "the device was unplugged");
        if (stick_->claimed_by_other) throw hal::fault(Cause::Held, "another program holds the device");
    }

    Duration scaled(Duration cost) const { return from_seconds(to_seconds(cost) * time_scale_); }

    void spend(Lock& lock, Duration cost, const Deadline& deadline, std::string_view awaited) {
        wait(lock, now() + scaled(cost), deadline, awaited);
    }

    void wait(Lock& lock, Instant until, const Deadline& deadline, std::string_view awaited) {
        const auto wait_until = [&](Instant time) {
            if (now() >= time) return;
            stick_->disturbed.wait_until(lock, deadline.token(), std::min(time, deadline.at()),
                                         [this] { return unplugged() || stick_->claimed_by_other; });
        };
        wait_until(until);
        if (stick_->wedged) wait_until(now() + scaled(hal::Policy().probe));
        check_hold();
        if (stick_->wedged) throw hal::fault(Cause::Stalled, fmt::format("timed out waiting for {}", awaited));
        deadline.check(awaited);
    }

    /// Moves the temperature towards where the load since the last reading would take it.
    void warm_up() {
        const double elapsed = to_seconds(now() - std::exchange(last_reading_, now()));
        const double load = std::min(to_seconds(std::exchange(busy_, 0s)) / std::max(elapsed, 1e-9), 1.0);
        const double settled = Stick::idle_celsius + load * heat_at_full_load_and_max / slowdown(clock_);
        stick_->celsius = settled + (stick_->celsius - settled) * std::exp(-elapsed / thermal_time_constant_seconds);
    }

    std::shared_ptr<Stick> stick_;
    double time_scale_;
    /// The enumeration that was claimed.
    std::optional<hal::Enumeration> held_;
    hal::Clock clock_ = hal::Clock::High;
    model::CachingToken token_ = model::CachingToken::None;
    std::set<Digest> parameters_;
    Instant last_reading_ = now();
    Duration busy_{};
};

}  // namespace

std::unique_ptr<hal::Hardware> make_hardware(std::shared_ptr<Stick> stick, double time_scale) {
    return std::make_unique<SimHardware>(std::move(stick), time_scale);
}

}  // namespace tpud::sim
