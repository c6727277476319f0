#include <algorithm>

#include "cli/device_table.hpp"
#include "cli/terminal.hpp"
#include "cli/verbs.hpp"
#include "hal/types.hpp"

namespace tpud::cli {
namespace {

using hal::Health;

struct HealthArguments {
    bool strict = false;
};

ExitCode check_health(Session& session, const HealthArguments& arguments) {
    const std::vector<JsonView> devices = list_devices(session.daemon());
    Health worst = devices.empty() ? Health::Fail : Health::Ok;
    for (const JsonView& device : devices)
        worst = std::max(worst, from_name<Health>(device["health"].text()).value_or(Health::Fail));

    const auto write = [&](JsonWriter& json) {
        json.field("health", worst).key("devices").objects(devices, [&](const JsonView& device) {
            for (const char* key : {"name", "state", "health", "health_reasons"}) json.key(key).raw(device[key].dump());
        });
    };
    if (!session.print_if_json(write)) {
        print_line({{name_of(worst), tone_of(name_of(worst))}, ": " + counted(devices.size(), "device")});
        print_concerns(devices);
    }
    return worst >= (arguments.strict ? Health::Warn : Health::Fail) ? ExitCode::Failed : ExitCode::Done;
}

}  // namespace

void add_health(const Verbs& verbs) {
    const auto [command, arguments] =
        verbs.add("health", "Fail if a device's health is 'fail', or if there are none", check_health);
    command.flag("--strict", arguments.strict, "Fail on 'warn' too");
}

}  // namespace tpud::cli
