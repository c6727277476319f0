#pragma once

#include <initializer_list>
#include <optional>

#include "drivers/coral/registers.hpp"
#include "drivers/coral/usb.hpp"
#include "hal/types.hpp"

namespace tpud::coral {

/// The size of the pieces in which the chip is told to send its output. Large ones have stopped all output on some
/// USB 2 hosts.
inline std::size_t output_piece_size(const Stick& stick) { return stick.high_speed() ? 256 : 1024; }

/// The register sequences of a stick whose firmware is running. A view that lasts for one step: it borrows both of
/// its arguments.
class Chip {
public:
    Chip(Usb& usb, const hal::Deadline& deadline) : usb_(usb), deadline_(deadline) {}

    /// Restarts the core from any state, which loses its cached parameters.
    void start(hal::Clock clock);
    /// Halts the core and puts it to sleep.
    void stop();

    bool is_asleep();
    /// One harmless request, which works whether or not the core sleeps.
    void ping();
    std::optional<double> celsius();

    /// Acknowledges what a word from the notice endpoint reports. Throws if results can no longer be trusted.
    void handle_notice(std::uint32_t notice);

private:
    struct Setting {
        Field field;
        std::uint64_t value;
    };

    void sleep();
    void wake(hal::Clock clock);
    void address_all_tiles();
    void set_run_controls(reg::Run run);
    void enable_notices();
    void disable_notices();
    void start_sensor();

    void check_fatal_error();
    void clear_heat_alarm(const Field& active, const Field& clear, const reg::Interrupt& interrupt);
    void clear_bus_errors();
    void clear_self_tests();

    std::uint64_t read(const Register& source);
    std::uint64_t read(const Field& field) { return field.of(read(field.in)); }
    void write(const Register& target, std::uint64_t value);
    /// Changes fields of one register, and writes the rest back as read.
    void modify(std::initializer_list<Setting> settings);
    void await(const Field& field, std::uint64_t value);

    Usb& usb_;
    const hal::Deadline& deadline_;
};

}  // namespace tpud::coral
