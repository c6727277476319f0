#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "hal/driver.hpp"

namespace tpud {

class JsonWriter;

enum class DeviceId : std::int32_t {};

/// The three ways to name a device. Any of them works wherever one is named.
struct DeviceNames {
    /// tpu0
    std::string name;
    /// /host:HOST/device:TPU:0
    std::string device_name;
    DeviceId id;

    bool matches(std::string_view text) const;
};

/// Writes the three names into the open object.
void write_names(JsonWriter& json, const DeviceNames& names);

/// Makes names from a device's number. An id has 21 bits for the host, one for "simulated" and nine for the number.
class DeviceNamer {
public:
    static constexpr int most_number = 511;
    /// The values above it are for hosts with no index, which take a hash of their name.
    static constexpr int most_host_index = (1 << 20) - 1;

    explicit DeviceNamer(std::optional<int> host_index);

    DeviceNames names(const hal::Driver::Identity& driver, int number) const;

private:
    std::string host_;
    int host_index_;
};

}  // namespace tpud
