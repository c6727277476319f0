#include "lib/delegate/settings.hpp"

#include <cstdlib>

#include "lib/options/command_line.hpp"
#include "lib/rpc/socket.hpp"

namespace tpud::delegate {
namespace {

std::string_view variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

void read_seconds(const char* name, Duration& duration) try {
    const std::string_view text = variable(name);
    if (text.empty()) return;
    double seconds = 0;
    options::read_value(text, seconds);
    const bool in_range = seconds >= 0 && seconds <= to_seconds(24h);
    if (!in_range) fail(Status::InvalidArgument, "{} is not from 0 to {:g}", quote(text), to_seconds(24h));
    duration = from_seconds(seconds);
} catch (const Error& error) {
    throw Error(error.status(), error.within(name).message(), "", "give it in seconds, with no unit");
}

}  // namespace

Settings Settings::from_environment() {
    Settings settings{.socket = rpc::default_socket_path(), .allow_simulated = variable("TPUD_ALLOW_SIMULATED") == "1"};
    read_seconds("TPUD_START_TIMEOUT", settings.start.bound);
    read_seconds("TPUD_INVOKE_TIMEOUT", settings.invoke.bound);
    return settings;
}

void Settings::check_genuine(std::string_view device, bool simulated) const {
    if (!simulated || allow_simulated) return;
    throw Error(Status::FailedPrecondition, fmt::format("{} is simulated, and its outputs are made up", device),
                "simulated", "run tpud without --simulate, or set TPUD_ALLOW_SIMULATED=1 for a test");
}

}  // namespace tpud::delegate
