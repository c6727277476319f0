#include "daemon/inventory/device_record.hpp"

#include <nlohmann/json.hpp>

#include <set>

#include "daemon/inventory/device_namer.hpp"
#include "lib/base/error.hpp"
#include "lib/base/text.hpp"
#include "lib/rpc/json.hpp"
#include "lib/rpc/json_writer.hpp"

namespace tpud {
namespace {

constexpr int format_version = 1;

std::int64_t whole_number(const Json& object, const char* key, std::int64_t most) {
    const Json& value = object.at(key);
    if (!value.is_number_unsigned() || value.get<std::uint64_t>() > static_cast<std::uint64_t>(most)) {
        fail(Status::InvalidArgument, "'{}' is not a whole number from 0 to {}", key, most);
    }
    return value.get<std::int64_t>();
}

DeviceRecord decode_record(const Json& device) {
    DeviceRecord record{
        .driver = device.at("driver").get<std::string>(),
        .number = static_cast<int>(whole_number(device, "number", DeviceNamer::most_number)),
        .port = {device.at("port").get<std::string>()},
        .location = device.at("location").get<std::string>(),
        .last_seen = WallTime(std::chrono::seconds(whole_number(device, "last_seen", WallTime::duration::max() / 1s))),
    };
    if (const Json& adopted = device.at("adopted"); !adopted.is_null()) record.adopted = adopted.get<bool>();
    if (const Json& clock = device.at("clock"); !clock.is_null()) {
        record.clock = from_name<hal::Clock>(clock.get<std::string>());
        if (!record.clock) fail(Status::InvalidArgument, "{} is no clock", quote(clock.get<std::string>()));
    }
    return record;
}

}  // namespace

std::string encode_records(const std::vector<DeviceRecord>& records) {
    JsonWriter json;
    json.object([&] {
        json.field("version", format_version).key("devices").objects(records, [&](const DeviceRecord& record) {
            json.field("driver", record.driver).field("number", record.number);
            json.field("port", record.port.path).field("location", record.location);
            json.field("last_seen", record.last_seen.time_since_epoch() / 1s);
            json.field("adopted", record.adopted).field("clock", record.clock);
        });
    });
    return json.take() + '\n';
}

std::vector<DeviceRecord> decode_records(std::string_view text) try {
    const Json file = parse_json(text);
    const std::int64_t version = whole_number(file, "version", std::numeric_limits<std::int64_t>::max());
    if (version != format_version) {
        fail(version > format_version ? Status::Unimplemented : Status::InvalidArgument,
             "it has format {}, and this tpud reads format {}", version, format_version);
    }
    std::vector<DeviceRecord> records;
    std::set<std::pair<std::string, int>> numbers;
    std::set<std::pair<std::string, std::string>> ports;
    for (const Json& device : file.at("devices").get_ref<const Json::array_t&>()) {
        const DeviceRecord& record = records.emplace_back(decode_record(device));
        if (!numbers.emplace(record.driver, record.number).second ||
            !ports.emplace(record.driver, record.port.path).second) {
            fail(Status::InvalidArgument, "device {} of the {} driver repeats another's number or port", record.number,
                 quote(record.driver));
        }
    }
    return records;
} catch (const Json::exception& error) {
    fail(Status::InvalidArgument, "{}", error.what());
}

}  // namespace tpud
