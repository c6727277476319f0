#pragma once

#include <libusb.h>

#include "lib/base/time.hpp"
#include "lib/coral/sysfs.hpp"
#include "tests/fuzz/coral/device.hpp"
#include "tests/fuzz/coral/mischief.hpp"

namespace tpud::fuzz {

/// One USB port with its stick, and the time, which passes only when somebody waits. stand_ins.cpp shows them to the
/// driver in place of libusb, sysfs and the clock.
struct Bus {
    enum class Holder { Nobody, Driver, Stranger };

    Mischief mischief;
    Device device;
    unsigned megabits_per_second = 5000;
    Instant time;

    /// It changes with each enumeration, and that ends the handle that was opened before.
    unsigned address = 1;
    std::optional<unsigned> opened;
    Holder holder = Holder::Nobody;

    /// Every byte of output that a transfer has brought the driver.
    Bytes delivered;

    std::optional<coral::Stick> look() const;
    bool handle_is_live() const { return opened == address; }
    bool is_idle() const { return pending_.empty(); }

    /// A call to libusb that gives one of these errors when it goes wrong.
    int outcome(std::initializer_list<libusb_error> errors);
    int reset();

    void submit(libusb_transfer& transfer);
    void cancel(const libusb_transfer& transfer);
    bool has(const libusb_transfer& transfer) const;
    /// Ends the transfers that can end, or else lets the time pass.
    void handle_events(Duration patience);

    /// No more mishaps, and an end to those that last.
    void make_peace();

private:
    struct Pending {
        libusb_transfer* transfer;
        bool cancelled = false;
        bool lost = false;
    };

    std::deque<Bytes>* source_of(const libusb_transfer& transfer);
    bool can_end(const Pending& pending);
    bool end_one();
    void end(Pending& pending);
    void exchange(libusb_transfer& transfer, Mishap mishap);
    void suffer(Mishap mishap);
    void enumerate(Duration absence);

    std::vector<Pending> pending_;
    Instant back_at_;
    bool wedged_ = false;
    bool trickling_ = false;
};

/// The target makes a new one for each input.
inline std::optional<Bus> bus;

}  // namespace tpud::fuzz
