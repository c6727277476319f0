#pragma once

#include <set>

#include "tests/emulator/device/bootloader.hpp"
#include "tests/emulator/device/descriptors.hpp"
#include "tests/emulator/device/firmware.hpp"
#include "tests/emulator/lab.hpp"

namespace tpud::emulator {

/// Where the last host left a stick.
enum class Start { Dfu, Warm, Abandoned, Halfway, Interrupted };
constexpr auto names_of(Start) { return names("dfu", "warm", "abandoned", "halfway", "interrupted"); }

enum class TransferFault { Unplug, Stall, Timeout, Short, Error };
constexpr auto names_of(TransferFault) { return names("unplug", "stall", "timeout", "short", "error"); }

/// A rig's end of the cable. The stick calls it under the lab's lock.
class Port {
public:
    virtual ~Port() = default;
    virtual void attach() = 0;
    /// Comes after every transfer has ended.
    virtual void detach() = 0;
    /// May come before Stick::submit() returns.
    virtual void finish(Transfer transfer, Outcome outcome) = 0;
};

/// One Coral USB accelerator, knowing no transport.
class Stick {
public:
    enum class AfterReset { Same, NewIdentity, Gone };

    /// It boots only the image whose SHA-256 is `firmware_hash`, in hex.
    Stick(Lab& lab, std::size_t number, std::string firmware_hash);

    // What a rig does.

    void connect(Port& port) { port_ = &port; }
    Descriptors descriptors() const { return {firmware_ ? Mode::Application : Mode::Bootloader, speed_}; }
    void submit(Transfer transfer);
    /// Ends a transfer early, if it has not ended yet.
    void cancel(std::uint64_t id, Outcome outcome = Outcome::Cancelled);
    void clear_halt(std::uint8_t address) { halted_.erase(address); }
    AfterReset reset();
    /// A reset by a program outside the test, which is neither counted nor traced.
    AfterReset reset_unseen();
    /// Leaves the bus, and comes back after the enumeration time.
    void reenumerate();
    void trace(std::string_view type, const Fields& fields = {});

    // What a test does.

    /// Powers up, after a power cut if it was plugged in.
    void plug(Start start, Speed speed);
    void unplug();
    void wedge();
    /// `nth` is 1 for the next transfer that the host submits.
    void fail_transfer(TransferFault fault, std::uint64_t nth);
    /// Fails a read that is waiting, or else the next transfer.
    void fail_idle_transfer();
    void clear_faults();
    /// Lets a test act on the running firmware.
    void disturb(const std::function<void(Firmware&)>& action);
    Fields status() const;
    Speed speed() const { return speed_; }

    Conditions conditions;

private:
    struct Queued {
        Transfer transfer;
        std::optional<TransferFault> fault;
        Fields about;
    };

    void boot(Registers::Start start);
    void leave_bus();
    void end_all(Outcome outcome);
    void pump();
    std::optional<Outcome> serve(Queued& queued);
    std::optional<Outcome> serve_faulty(Queued& queued);
    Outcome serve_control(Transfer& transfer);
    std::optional<Bytes> serve_standard(const Setup& setup);
    void end(Queued queued, Outcome outcome);
    void report(const Error& broken_rule);

    Lab& lab_;
    std::size_t number_;
    std::string firmware_hash_;
    Port* port_ = nullptr;
    Speed speed_ = Speed::Super;
    bool attached_ = false;
    bool wedged_ = false;
    /// Tells a pending re-enumeration that the stick has been unplugged since.
    std::uint64_t departures_ = 0;

    Bootloader bootloader_;
    std::optional<Firmware> firmware_;
    std::map<std::uint8_t, std::deque<Queued>> queues_;
    std::set<std::uint8_t> halted_;

    /// By the number of the transfer that they strike.
    std::map<std::uint64_t, TransferFault> faults_;
    std::uint64_t transfers_ = 0;
    std::uint64_t resets_ = 0;
    std::uint64_t boots_ = 0;
    Core::Counts runs_;
};

}  // namespace tpud::emulator
