#pragma once

#include <map>

#include "tests/emulator/device/conditions.hpp"
#include "tests/emulator/device/usb.hpp"

namespace tpud::emulator {

/// The conditions that the firmware reports on its interrupt endpoint, in the order of their bits.
enum class Notice { Fatal, ThermalShutdown, BusError, SelfTest, ThermalWarning };
constexpr auto names_of(Notice) {
    return names("fatal", "thermal_shutdown", "bus_error", "self_test", "thermal_warning");
}

/// The chip's registers, and the rules for touching them.
class Registers {
public:
    /// Where the last host left the chip.
    enum class Start { FreshFirmware, Closed, Open };

    Registers(const Conditions& conditions, Start start, Speed speed);

    /// Empty for an address that is no register.
    static std::string_view name_at(std::uint32_t address);

    /// `width` is in bytes.
    std::uint64_t read(std::uint32_t address, std::size_t width);
    void write(std::uint32_t address, std::size_t width, std::uint64_t value);

    void port_reset();
    /// Sets the status bits that go with a notice.
    void raise(Notice notice);

    /// The rule that the host sends no payload before it has set the endpoints up and started the core.
    void require_started() const;
    bool started() const;
    bool asleep() const;
    /// "max", "high", "medium" or "low".
    std::string_view clock() const;
    /// The size of the pieces in which outputs leave the chip.
    std::size_t output_piece() const;

private:
    struct Register;
    static const Register* find(std::uint32_t address);
    const Register& checked(std::uint32_t address, std::size_t width) const;

    std::uint64_t stored(std::uint32_t address) const;
    /// Whether the register has yet to show the last write. Each call counts as one read.
    bool lagging(std::uint32_t address);
    std::uint64_t read_power();
    std::uint64_t read_sensor();
    void request_power(std::uint64_t request);
    std::string missing_step() const;

    const Conditions& conditions_;
    Speed speed_;
    std::map<std::uint32_t, std::uint64_t> values_;
    std::map<std::uint32_t, unsigned> lagging_reads_;
    bool seen_awake_ = false;
    bool seen_all_tiles_ = false;
};

}  // namespace tpud::emulator
