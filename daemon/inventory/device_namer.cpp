#include "daemon/inventory/device_namer.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>

#include "lib/base/sha256.hpp"
#include "lib/rpc/json_writer.hpp"

namespace tpud {
namespace {

std::string host_name() {
    utsname system{};
    ::uname(&system);
    return system.nodename;
}

int index_from_name(std::string_view host) {
    const Digest hash = sha256(bytes_of(host));
    return DeviceNamer::most_host_index + 1 + ((hash[0] << 16 | hash[1] << 8 | hash[2]) & DeviceNamer::most_host_index);
}

}  // namespace

bool DeviceNames::matches(std::string_view text) const {
    return text == name || text == device_name || text == std::to_string(static_cast<std::int32_t>(id));
}

void write_names(JsonWriter& json, const DeviceNames& names) {
    json.field("name", names.name).field("device_name", names.device_name);
    json.field("device_id", static_cast<std::int32_t>(names.id));
}

DeviceNamer::DeviceNamer(std::optional<int> host_index)
    : host_(host_name()), host_index_(host_index.value_or(index_from_name(host_))) {}

DeviceNames DeviceNamer::names(const hal::Driver::Identity& driver, int number) const {
    return {.name = fmt::format("{}{}", driver.name_prefix, number),
            .device_name = fmt::format("/host:{}/device:{}:{}", host_, driver.device_type, number),
            .id = DeviceId{host_index_ << 10 | (driver.simulated ? 1 : 0) << 9 | number}};
}

}  // namespace tpud
