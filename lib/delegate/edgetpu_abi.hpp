#pragma once

#include <iosfwd>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "lib/delegate/tflite_abi.hpp"

/// What programs that were built for Google's libedgetpu expect to find. Names, members and the order of virtual
/// functions are all fixed by those programs. libedgetpu.map exports these and nothing else.
namespace edgetpu {

enum class DeviceType : int { Pci = 0, Usb = 1 };

std::ostream& operator<<(std::ostream& stream, DeviceType type);

struct DeviceRecord {
    DeviceType type;
    std::string path;
};

using DeviceOptions = std::unordered_map<std::string, std::string>;

class EdgeTpuContext : public tpud::delegate::tflite::ExternalContext {
public:
    virtual ~EdgeTpuContext();
    virtual const DeviceRecord& GetDeviceEnumRecord() const = 0;
    virtual DeviceOptions GetDeviceOptions() const = 0;
    virtual bool IsReady() const = 0;
};

// NOLINTNEXTLINE(cppcoreguidelines-virtual-class-destructor): it has the last two slots, and is never called.
class EdgeTpuManager {
public:
    static EdgeTpuManager* GetSingleton();

    virtual std::unique_ptr<EdgeTpuContext> NewEdgeTpuContext() = 0;
    virtual std::unique_ptr<EdgeTpuContext> NewEdgeTpuContext(DeviceType) = 0;
    virtual std::unique_ptr<EdgeTpuContext> NewEdgeTpuContext(DeviceType, const std::string& path) = 0;
    virtual std::unique_ptr<EdgeTpuContext> NewEdgeTpuContext(DeviceType, const std::string& path,
                                                              const DeviceOptions&) = 0;
    virtual std::vector<DeviceRecord> EnumerateEdgeTpu() const = 0;
    virtual std::shared_ptr<EdgeTpuContext> OpenDevice() = 0;
    virtual std::shared_ptr<EdgeTpuContext> OpenDevice(DeviceType) = 0;
    virtual std::shared_ptr<EdgeTpuContext> OpenDevice(DeviceType, const std::string& path) = 0;
    virtual std::shared_ptr<EdgeTpuContext> OpenDevice(DeviceType, const std::string& path, const DeviceOptions&) = 0;
    virtual std::vector<std::shared_ptr<EdgeTpuContext>> GetOpenedDevices() const = 0;
    virtual tpud::delegate::tflite::Result SetVerbosity(int verbosity) = 0;
    virtual std::string Version() const = 0;

protected:
    virtual ~EdgeTpuManager() = default;
};

/// For programs that register the operator themselves, and use no delegate.
const tpud::delegate::tflite::Registration* RegisterCustomOp();

}  // namespace edgetpu

extern "C" {

struct edgetpu_device {
    edgetpu::DeviceType type;
    const char* path;
};

struct edgetpu_option {
    const char* name;
    const char* value;
};

edgetpu_device* edgetpu_list_devices(std::size_t* count);
void edgetpu_free_devices(edgetpu_device* devices);
tpud::delegate::tflite::Delegate* edgetpu_create_delegate(edgetpu::DeviceType type, const char* path,
                                                          const edgetpu_option* options, std::size_t count);
void edgetpu_free_delegate(tpud::delegate::tflite::Delegate* delegate);
void edgetpu_verbosity(int verbosity);
const char* edgetpu_version();

tpud::delegate::tflite::Delegate* tflite_plugin_create_delegate(const char* const* keys, const char* const* values,
                                                                std::size_t count, void (*report_error)(const char*));
void tflite_plugin_destroy_delegate(tpud::delegate::tflite::Delegate* delegate);
}
