#include <mutex>
#include <ostream>

#include "lib/delegate/context.hpp"
#include "lib/delegate/report.hpp"

namespace tpud::delegate {
namespace {

using edgetpu::DeviceOptions;
using edgetpu::DeviceType;
using Owned = std::unique_ptr<edgetpu::EdgeTpuContext>;
using Shared = std::shared_ptr<edgetpu::EdgeTpuContext>;

/// Google's NewEdgeTpuContext takes a device for itself. Here it is shared like any other.
class Manager final : public edgetpu::EdgeTpuManager {
public:
    Owned NewEdgeTpuContext() override { return NewEdgeTpuContext(DeviceType::Usb); }
    Owned NewEdgeTpuContext(DeviceType type) override { return NewEdgeTpuContext(type, {}); }
    Owned NewEdgeTpuContext(DeviceType type, const std::string& path) override {
        return NewEdgeTpuContext(type, path, {});
    }
    Owned NewEdgeTpuContext(DeviceType type, const std::string& path, const DeviceOptions& options) override {
        return guarded([&] {
            for (const auto& [key, value] : options) pass_over_option(key);
            return std::make_unique<DeviceContext>(choice_for(type, path));
        });
    }

    std::vector<edgetpu::DeviceRecord> EnumerateEdgeTpu() const override {
        return guarded([] {
            std::vector<edgetpu::DeviceRecord> records;
            for (const Device& device : list_devices()) records.push_back({DeviceType::Usb, device.path});
            return records;
        });
    }

    Shared OpenDevice() override { return OpenDevice(DeviceType::Usb); }
    Shared OpenDevice(DeviceType type) override { return OpenDevice(type, {}); }
    Shared OpenDevice(DeviceType type, const std::string& path) override { return OpenDevice(type, path, {}); }
    Shared OpenDevice(DeviceType type, const std::string& path, const DeviceOptions& options) override {
        return guarded([&] {
            Shared context = NewEdgeTpuContext(type, path, options);
            const std::lock_guard lock(mutex_);
            opened_.emplace_back(context);
            std::erase_if(opened_, [](const auto& each) { return each.expired(); });
            return context;
        });
    }

    std::vector<Shared> GetOpenedDevices() const override {
        return guarded([&] {
            std::vector<Shared> contexts;
            const std::lock_guard lock(mutex_);
            for (const auto& each : opened_) {
                if (Shared context = each.lock()) contexts.push_back(std::move(context));
            }
            return contexts;
        });
    }

    tflite::Result SetVerbosity(int verbosity) override {
        return verbosity >= 0 && verbosity <= 10 ? tflite::Result::Ok : tflite::Result::Failed;
    }

    std::string Version() const override {
        return guarded([] { return std::string(edgetpu_version()); });
    }

private:
    mutable std::mutex mutex_;
    std::vector<std::weak_ptr<edgetpu::EdgeTpuContext>> opened_;
};

}  // namespace
}  // namespace tpud::delegate

namespace edgetpu {

EdgeTpuManager* EdgeTpuManager::GetSingleton() {
    return tpud::delegate::guarded([] {
        // Never destroyed, since a program may use it while it exits.
        static auto* const manager = new tpud::delegate::Manager;
        return manager;
    });
}

std::ostream& operator<<(std::ostream& stream, DeviceType type) {
    if (type == DeviceType::Pci) return stream << "Apex (PCIe)";
    return stream << (type == DeviceType::Usb ? "Apex (USB)" : "Unknown");
}

}  // namespace edgetpu
