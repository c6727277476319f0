#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "hal/deadline.hpp"
#include "hal/types.hpp"
#include "lib/base/bytes.hpp"

namespace tpud {
class EventLoop;
}

namespace tpud::model {
class Model;
}

namespace tpud::hal {

/// Changes each time a device enumerates, so that even a quick replug shows.
enum class Enumeration : std::uint64_t {};

/// What can be known of a device without any traffic to it.
struct Sighting {
    /// For people, such as "usb 2-1.4". Unlike the Port, it may change across reboots.
    std::string location;
    Enumeration enumeration{};
    Link link = Link::Usb3;
    /// In its bootloader, which is normal until it is initialized.
    bool bootloader = false;
    /// Some program holds it, perhaps this one.
    bool claimed = false;
    /// What the driver knows to be amiss, such as missing firmware.
    std::vector<Concern> concerns;
};

/// What a healthy device reports.
struct Reading {
    /// Empty when the sensor gives no reading.
    std::optional<double> celsius;
};

/// The hardware steps of one device. The HAL decides when each is taken, and does all retrying and recovery.
///
/// Bound to the device's worker thread. A step returns by its deadline, and fails by throwing hal::fault().
/// The object may outlive its Driver, on a worker that is stuck, so it shares what it needs.
class Hardware {
public:
    /// Lets go as release() does.
    virtual ~Hardware() = default;

    /// Claims the device and starts it, from whatever state it was left in. Nothing is claimed beforehand.
    /// After a failure the claim may still be held: the HAL calls release().
    virtual void open(Clock clock, const Deadline& deadline) = 0;

    /// Stops the device in good order; release() follows. Does nothing if the device is not claimed.
    virtual void close(const Deadline& deadline) = 0;

    /// Drops the claim and every transfer, with no further traffic. Harmless when repeated.
    virtual void release() noexcept = 0;

    /// Proves that the open device answers, and throws any fault that it raised while idle.
    virtual Reading probe(const Deadline& deadline) = 0;

    /// After a fault: cancels outgoing transfers, discards what the device still has to say, and makes one control
    /// request. Claims the device if need be. Throws `Stalled` if that request goes unanswered.
    virtual void settle(const Deadline& deadline) = 0;

    /// Resets the port; release() follows. Only called straight after settle() has succeeded.
    virtual void reset_port(const Deadline& deadline) = 0;

    /// Sends the model's cached parameters. Only called for a model that has some.
    virtual void upload(const model::Model& model, const Deadline& deadline) = 0;

    /// Runs one inference. The buffers are in the model's order and of exactly its tensors' sizes.
    virtual void execute(const model::Model& model, std::span<const ByteView> inputs,
                         std::span<const MutableByteView> outputs, const Deadline& deadline) = 0;
};

/// A fault for a simulated device to show.
struct Injection {
    std::string fault;
    int count = 1;
    std::optional<double> celsius;
};

/// One kind of device: finds them, and makes their Hardware. Bound to the event loop's thread, where it must not
/// block, except where a method says otherwise.
class Driver {
public:
    struct Identity {
        /// "coral"
        std::string_view name;
        /// "tpu", as in tpu0
        std::string_view name_prefix;
        /// "TPU", as in /device:TPU:0
        std::string_view device_type;
        bool simulated;
    };

    virtual ~Driver() = default;

    virtual Identity identity() const = 0;

    /// From now on, calls `changed` when a device may have come or gone. It is only a prompt to look again.
    virtual void watch(EventLoop& loop, std::function<void()> changed) = 0;

    /// The ports that have a device now, in the order in which new ones should be named.
    virtual std::vector<Port> ports() = 0;

    /// The device at a port as it is now, or nothing if there is none.
    virtual std::optional<Sighting> look(const Port& port) = 0;

    /// Touches nothing: the device need not even be there.
    virtual std::unique_ptr<Hardware> hardware(const Port& port) = 0;

    /// Checks and keeps a firmware image, or a library that holds one. Thread-safe, and may block.
    virtual void import_firmware(ByteView file);

    virtual void inject(const Port& port, const Injection& injection);
};

}  // namespace tpud::hal
