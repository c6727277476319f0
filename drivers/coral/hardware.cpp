#include "drivers/coral/hardware.hpp"

#include <sys/eventfd.h>

#include <array>

#include "drivers/coral/chip.hpp"
#include "drivers/coral/dfu.hpp"
#include "drivers/coral/executor.hpp"
#include "hal/fault.hpp"
#include "lib/base/unique_fd.hpp"
#include "lib/coral/node.hpp"

namespace tpud::coral {
namespace {

using hal::Cause;
using hal::Deadline;

/// A stick that babbles for longer is left to the restart that follows.
constexpr Duration drain_patience = 400ms;
/// How long a stick may stay on the bus as it was, after a reset that should have changed it.
constexpr Duration departure_patience = 3s;
constexpr Duration udev_patience = 1s;

/// libusb opens several, and reports the lack of one as a fault of the device.
void require_descriptors() {
    std::array<UniqueFd, 8> trial;
    for (UniqueFd& fd : trial) {
        fd = UniqueFd(::eventfd(0, EFD_CLOEXEC));
        if (!fd) throw hal::fault(Cause::NoDescriptors, "the daemon has run out of descriptors");
    }
}

class CoralHardware final : public hal::Hardware {
public:
    CoralHardware(hal::Port port, std::shared_ptr<Shared> shared)
        : port_(std::move(port)), shared_(std::move(shared)) {}

    void open(hal::Clock clock, const Deadline& deadline) override {
        release();
        const Stick stick = locate();
        // A warm stick needs none now, but this is the time to notice that firmware has been installed.
        const auto firmware =
            stick.bootloader && !stick.claimed() ? shared_->firmware.require() : shared_->firmware.find();
        usb_.emplace(stick);

        if (stick.bootloader) {
            boot(*firmware, deadline);
        } else if (!Chip(*usb_, deadline).is_asleep()) {
            // Its last owner did not close it, and may have left a result unread.
            drain(*usb_, deadline.at_most(drain_patience));
        }
        Chip(*usb_, deadline).start(clock);
        executor_.emplace(*usb_, deadline);
    }

    void close(const Deadline& deadline) override {
        executor_.reset();
        if (!claimed() || usb_->stick().bootloader) return;
        // Another program may have taken the stick since the last probe, and its core is then not ours to stop.
        usb_->confirm_claim();
        if (Chip chip(*usb_, deadline); !chip.is_asleep()) chip.stop();
    }

    void release() noexcept override {
        executor_.reset();
        usb_.reset();
    }

    hal::Reading probe(const Deadline& deadline) override {
        with_executor([&](Executor& executor) { executor.check_idle(deadline); });
        return {.celsius = Chip(*usb_, deadline).celsius()};
    }

    void settle(const Deadline& deadline) override {
        executor_.reset();
        if (claimed()) {
            // A transfer would take back a claim that another program's reset has ended.
            usb_->confirm_claim();
        } else {
            usb_.emplace(locate());
        }

        if (usb_->stick().bootloader) {
            dfu::is_idle(*usb_, deadline);
        } else {
            drain(*usb_, deadline.at_most(drain_patience));
            Chip(*usb_, deadline).ping();
        }
    }

    void reset_port(const Deadline& deadline) override {
        executor_.reset();
        if (!claimed()) throw hal::fault(Cause::Refused, "a stick that is not claimed is never reset");
        if (!usb_->reset()) await_return(deadline);
    }

    void upload(const model::Model& model, const Deadline& deadline) override {
        with_executor([&](Executor& executor) { executor.upload(model, deadline); });
    }

    void execute(const model::Model& model, std::span<const ByteView> inputs, std::span<const MutableByteView> outputs,
                 const Deadline& deadline) override {
        with_executor([&](Executor& executor) { executor.execute(model, inputs, outputs, deadline); });
    }

private:
    bool claimed() const { return usb_ && usb_->claimed(); }

    Stick locate() const {
        require_descriptors();
        if (auto stick = find_stick(port_.path)) return std::move(*stick);
        throw hal::fault(Cause::Unplugged, "there is no stick at " + port_.path);
    }

    /// Takes a claimed bootloader to a claimed stick whose firmware runs.
    void boot(ByteView firmware, const Deadline& deadline) {
        if (!dfu::is_idle(*usb_, deadline) && !usb_->reset()) usb_.emplace(await_return(deadline));
        if (!usb_->stick().bootloader) return;

        dfu::download(*usb_, firmware, deadline);
        usb_->reset();
        usb_.emplace(await_return(deadline));
        if (usb_->stick().bootloader) throw hal::fault(Cause::Transfer, "the stick came back without its firmware");
    }

    /// Lets go of a stick that has been reset, and waits for it to enumerate anew.
    Stick await_return(const Deadline& deadline) {
        const Stick before = usb_->stick();
        release();

        std::optional<Stick> stick;
        const auto has_left = [&] {
            stick = find_stick(port_.path);
            return !stick || stick->address != before.address;
        };
        if (!shared_->news.await(has_left, deadline.at_most(departure_patience))) {
            deadline.check("the stick to restart");
            throw hal::fault(Cause::Transfer, "the stick did not restart when its port was reset");
        }
        if (!shared_->news.await([&] { return has_left() && stick; }, deadline)) {
            if (deadline.token().stop_requested()) deadline.check("the stick to come back");
            throw hal::fault(Cause::Unplugged, before.location() + " did not come back after a reset");
        }
        // udev sets the node's permissions a moment later. If it never does, opening the node says so.
        shared_->news.await([&] { return node_access(*stick) == NodeAccess::Usable; }, deadline.at_most(udev_patience));
        return std::move(*stick);
    }

    void with_executor(auto work) {
        if (!executor_) throw hal::fault(Cause::Transfer, "the stick has to be opened again");
        try {
            work(*executor_);
        } catch (...) {
            executor_.reset();
            throw;
        }
    }

    hal::Port port_;
    std::shared_ptr<Shared> shared_;
    std::optional<Usb> usb_;
    /// There from a successful open until the first fault. It borrows `usb_`.
    std::optional<Executor> executor_;
};

}  // namespace

std::unique_ptr<hal::Hardware> make_hardware(hal::Port port, std::shared_ptr<Shared> shared) {
    return std::make_unique<CoralHardware>(std::move(port), std::move(shared));
}

}  // namespace tpud::coral
