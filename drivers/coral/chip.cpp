#include "drivers/coral/chip.hpp"

#include "drivers/coral/little_endian.hpp"
#include "hal/fault.hpp"
#include "lib/runtime/log.hpp"

namespace tpud::coral {
namespace {

using hal::Cause;

/// On hardware a polled register has always been right at the first read.
constexpr Duration poll_patience = 1s;
/// What the sensor's analogue parts need between power and the first measurement. Nothing signals its end.
constexpr Duration sensor_warm_up = 100us;
constexpr Duration first_reading_patience = 100ms;

constexpr std::uint8_t vendor_in = 0xc0;
constexpr std::uint8_t vendor_out = 0x40;

ControlRequest access(std::uint8_t direction, const Register& target) {
    return {
        .type = direction,
        .request = static_cast<std::uint8_t>(target.in_core() ? 0 : 1),
        .value = static_cast<std::uint16_t>(target.address),
        .index = static_cast<std::uint16_t>(target.address >> 16),
    };
}

std::size_t width_of(const Register& target) { return target.in_core() ? 8 : 4; }

struct ClockShifts {
    std::uint64_t core;
    std::uint64_t bus;
    std::uint64_t controller;
};

ClockShifts shifts_for(hal::Clock clock) {
    switch (clock) {
    case hal::Clock::Max: return {0, 0, 0};
    case hal::Clock::High: return {1, 1, 0};
    case hal::Clock::Medium: return {2, 1, 0};
    case hal::Clock::Low: break;
    }
    return {3, 1, 1};
}

enum Notice : std::uint32_t {
    FatalError = 1U << 0,
    HeatShutdown = 1U << 1,
    BusError = 1U << 2,
    SelfTestFailure = 1U << 3,
    HeatWarning = 1U << 4,
};

}  // namespace

void Chip::start(hal::Clock clock) {
    modify({{reg::pcie_inactive_mode, 0}, {reg::usb_inactive_mode, 0}});
    if (read(reg::clock_gate) == reg::gated_when_idle) modify({{reg::clock_gate, reg::never_gated}});
    sleep();
    wake(clock);

    write(reg::idle_register, 1);
    address_all_tiles();
    write(reg::deep_sleep, reg::tile_wake_delay.with(reg::tile_sleep_delay.with(0, 2), 30));
    modify({{reg::clock_gate, reg::gated_when_idle}});

    write(reg::descr_ep, reg::completions_only);
    write(reg::multi_bo_ep, 0);
    write(reg::outfeed_chunk_length, output_piece_size(usb_.stick()) / 8);

    set_run_controls(reg::Run::Go);
    enable_notices();
    start_sensor();
}

void Chip::stop() {
    disable_notices();
    set_run_controls(reg::Run::Halt);
    sleep();
}

bool Chip::is_asleep() { return read(reg::power_state) == reg::asleep; }

void Chip::ping() { read(reg::omc0_00); }

void Chip::sleep() {
    const std::uint64_t word = read(reg::scu_ctrl_3);
    if (reg::power_request.of(word) == reg::go_to_sleep) return;
    write(reg::scu_ctrl_3, reg::power_request.with(word, reg::go_to_sleep));
    await(reg::power_state, reg::asleep);
    write(reg::gcbb_credit0, reg::clear_all_credits);
    write(reg::gcbb_credit0, 0);
}

void Chip::wake(hal::Clock clock) {
    const ClockShifts shifts = shifts_for(clock);
    modify({
        {reg::power_request, reg::wake_up},
        {reg::core_clock_shift, shifts.core},
        {reg::bus_clock_shift, shifts.bus},
        {reg::controller_clock_shift, shifts.controller},
    });
    await(reg::power_state, reg::awake);
    await(reg::scalar_core_run_state, static_cast<std::uint64_t>(reg::Run::Idle));
}

void Chip::address_all_tiles() {
    write(reg::tileconfig0, reg::all_tiles);
    // Or writes to the tiles could overtake it.
    await(reg::addressed_tile, reg::all_tiles);
}

void Chip::set_run_controls(reg::Run run) {
    for (const Register& control : reg::scalar_run_controls) write(control, static_cast<std::uint64_t>(run));
    address_all_tiles();
    for (const Register& control : reg::tile_run_controls) write(control, static_cast<std::uint64_t>(run));
}

void Chip::enable_notices() {
    write(reg::fatal_error.control, 1);
    for (const auto& interrupt : reg::top_level_interrupts) write(interrupt.control, 1);
    modify({{reg::heat_warning_on, 1}});
    modify({{reg::memory_test_flags, 0}, {reg::memory_test_mask, 0}});
    modify({{reg::boot_failure_flags, 0}, {reg::boot_failure_mask, 0}});
    for (const auto& monitor : reg::bus_monitors) write(monitor.enable, 1);
    for (const auto& monitor : reg::bus_monitors) write(monitor.reported_errors, reg::reads_and_writes);
    modify({{reg::heat_shutdown_on, 1}});
}

void Chip::disable_notices() {
    for (const auto& interrupt : reg::top_level_interrupts) write(interrupt.control, 0);
    modify({{reg::heat_warning_on, 0}});
    modify({{reg::memory_test_mask, 0b111}});
    modify({{reg::boot_failure_mask, 0b11}});
    for (const auto& monitor : reg::bus_monitors) write(monitor.enable, 0);
    for (const auto& monitor : reg::bus_monitors) write(monitor.reported_errors, 0);
    modify({{reg::heat_shutdown_on, 0}});
    write(reg::fatal_error.control, 0);
}

void Chip::start_sensor() {
    modify({{reg::sensor_clock_on, 1}});
    modify({{reg::band_gap_on, 1}, {reg::reference_voltage_on, 1}, {reg::adc_on, 1}});
    deadline_.sleep(sensor_warm_up, "the temperature sensor");
    modify({{reg::measuring_on, 1}, {reg::clear_heat_shutdown, 0}, {reg::clear_heat_warning, 0}});

    // So that the thermal guard has a reading before any work starts. A dead sensor is no reason not to run.
    const hal::Deadline soon = deadline_.at_most(first_reading_patience);
    while (!celsius() && !soon.passed()) deadline_.sleep(1ms, "the first temperature reading");
}

std::optional<double> Chip::celsius() {
    const auto adc = static_cast<int>(read(reg::adc_reading));
    // A sensor that is off or broken sits at either end of its scale.
    if (adc == 0 || adc == 1023) return std::nullopt;
    return ((662 - adc) * 250 + 550) / 1000.0;
}

void Chip::handle_notice(std::uint32_t notice) {
    if (notice & FatalError) check_fatal_error();
    if (notice & HeatShutdown)
        clear_heat_alarm(reg::heat_shutdown_active, reg::clear_heat_shutdown, reg::heat_shutdown);
    if (notice & BusError) clear_bus_errors();
    if (notice & SelfTestFailure) clear_self_tests();
    if (notice & HeatWarning) {
        clear_heat_alarm(reg::heat_warning_active, reg::clear_heat_warning, reg::heat_warning);
        log::warning("{}: the chip raised its thermal warning", usb_.stick().location());
    }

    if (notice & HeatShutdown) throw hal::fault(Cause::TooHot, "the chip raised its thermal shutdown alarm");
    if (notice & BusError) throw hal::fault(Cause::Transfer, "the chip reported an error on its internal bus");
    if (notice & SelfTestFailure) throw hal::fault(Cause::Transfer, "the chip reported a failed self-test");
}

void Chip::check_fatal_error() {
    if (const std::uint64_t errors = read(reg::hib_error_status)) {
        throw hal::fault(Cause::Transfer, fmt::format("the chip reported a fatal error: status {:#x}, at first {:#x}",
                                                      errors, read(reg::hib_first_error_status)));
    }
    write(reg::fatal_error.status, 0);
}

void Chip::clear_heat_alarm(const Field& active, const Field& clear, const reg::Interrupt& interrupt) {
    const std::uint64_t word = read(reg::omc0_dc);
    write(reg::omc0_dc, clear.with(word, active.of(word)));
    write(interrupt.status, 0);
}

void Chip::clear_bus_errors() {
    for (const auto& monitor : reg::bus_monitors) {
        for (const Register& error : {monitor.write_error, monitor.read_error}) {
            if (read(error) == 0) continue;
            write(monitor.enable, 0);
            write(monitor.enable, 1);
        }
    }
    write(reg::bus_error.status, 0);
}

void Chip::clear_self_tests() {
    for (const Register& flags : {reg::rambist_ctrl_1, reg::scu_ctr_7}) write(flags, read(flags));
    write(reg::self_test.status, 0);
}

std::uint64_t Chip::read(const Register& source) {
    std::array<std::uint8_t, 8> buffer{};
    const MutableByteView bytes = std::span(buffer).first(width_of(source));
    usb_.control_in(access(vendor_in, source), bytes, fmt::format("reading {}", source.name), deadline_);
    return from_little_endian(bytes);
}

void Chip::write(const Register& target, std::uint64_t value) {
    const auto bytes = to_little_endian(value);
    usb_.control_out(access(vendor_out, target), std::span(bytes).first(width_of(target)),
                     fmt::format("writing {}", target.name), deadline_);
}

void Chip::modify(std::initializer_list<Setting> settings) {
    const Register& target = settings.begin()->field.in;
    std::uint64_t word = read(target);
    for (const auto& [field, value] : settings) word = field.with(word, value);
    write(target, word);
}

void Chip::await(const Field& field, std::uint64_t value) {
    const hal::Deadline soon = deadline_.at_most(poll_patience);
    // Each read is a round trip to the device, which is pause enough.
    while (read(field) != value) {
        soon.check(fmt::format("bits {}:{} of {} to become {}", field.high, field.low, field.in.name, value));
    }
}

}  // namespace tpud::coral
