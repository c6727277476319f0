#pragma once

#include "lib/delegate/devices.hpp"

namespace tpud::delegate {

/// Where a program's models run.
struct Target {
    Settings settings;
    /// Nothing lets the daemon choose for each run. A name holds even when the other devices come and go.
    std::optional<std::string> device;

    Choice choice() const { return device ? Choice(ByName{*device}) : Choice(AnyDevice{}); }
};

/// What a program gets for opening a device. It holds no connection and never changes, so any thread may use it.
class DeviceContext final : public edgetpu::EdgeTpuContext {
public:
    /// Waits for the daemon and for the device.
    explicit DeviceContext(const Choice& choice);

    const Target& target() const { return target_; }

    const edgetpu::DeviceRecord& GetDeviceEnumRecord() const override { return record_; }
    edgetpu::DeviceOptions GetDeviceOptions() const override;
    bool IsReady() const override;

private:
    Target target_;
    edgetpu::DeviceRecord record_;
};

/// Google's options set up the stick, which is shared now. This says so for the one that a person would miss.
void pass_over_option(std::string_view key);

}  // namespace tpud::delegate
