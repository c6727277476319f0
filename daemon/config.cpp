#include "daemon/config.hpp"

#include <toml++/toml.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "daemon/inventory/device_namer.hpp"
#include "lib/base/file.hpp"
#include "lib/options/command_line.hpp"

namespace tpud {
namespace {

constexpr int most_simulated_devices = 256;

void declare_service(const options::Command& flags, Config& config) {
    flags.option("--socket", "PATH", config.socket, "Where to listen, unless systemd passes the sockets")
        .from_environment("TPUD_SOCKET");
    flags.option("--guest-socket", "PATH", config.guest_socket, "A second socket, on which nobody is an administrator");
    flags.option("--socket-group", "GROUP", config.socket_group, "Who may open the sockets (tpu)");
    flags.option("--admin-group", "GROUP", config.admin_group, "Who else is an administrator (tpu-admin)");
    flags.option("--state-dir", "DIR", config.state_dir, "Where to keep names, choices and firmware");
    flags.option("--log-level", "LEVEL", config.log_level, "debug, info, warning or error (info)");
}

void declare_devices(const options::Command& flags, Config& config) {
    flags.option("--simulate", "N", config.simulate, "Run N simulated devices instead of the hardware")
        .range(0, most_simulated_devices);
    flags
        .option("--sim-time-scale", "X", config.sim_time_scale, "Multiplies the simulator's delays; 0 removes them (1)")
        .range(0, 100);
    flags.flag("--auto-initialize", config.auto_initialize, "Adopt every device that has not been shut down by hand");
    flags.option("--clock", "LEVEL", config.clock, "low, medium, high or max, for devices with no saved clock (high)");
    flags.option("--host-index", "N", config.host_index, "Hosts with distinct values never share a device_id")
        .range(0, DeviceNamer::most_host_index);
    flags.option("--firmware", "FILE", config.firmware, "The Coral firmware, or a libedgetpu that holds it");
    flags.option("--firmware-sha256", "HEX", config.firmware_sha256, "The only firmware to accept (Google's)");
}

void declare_limits(const options::Command& flags, Limits& limits) {
    const auto limit = [&](const std::string& flag, std::size_t& value, double least, double most, const char* what) {
        flags.option(flag, "N", value, fmt::format("{} ({})", what, value)).range(least, most);
    };
    constexpr double tebibyte = 0x1p40;
    limit("--max-message-bytes", limits.message_bytes, KiB, 1024 * MiB, "The largest request");
    limit("--max-nesting", limits.nesting, 8, 1024, "How deep a request may nest");
    limit("--max-batch-length", limits.batch_length, 1, 65536, "The most calls in a batch");
    limit("--max-reply-bytes", limits.reply_bytes, KiB, 1024 * MiB, "The largest reply");
    limit("--max-connections", limits.connections, 1, 65536, "The most clients at once");
    limit("--max-model-bytes", limits.model_bytes, KiB, 2047 * MiB, "The largest model");
    limit("--max-waiting-runs", limits.waiting_runs, 1, 65536, "The most runs that one user may have waiting");
    limit("--max-iterators", limits.iterators, 1, 65536, "The most iterators that one user may have");
    limit("--max-pool-threads", limits.pool_threads, 1, 65535, "The most threads in a dataset's pool");
    limit("--max-user-threads", limits.user_threads, 1, 65536, "The most threads in all of one user's datasets");
    limit("--max-groups", limits.groups, 1, 65536, "The most broadcast groups of one user");
    limit("--max-user-memory-bytes", limits.user_memory_bytes, MiB, tebibyte, "Memory held for one user");
    limit("--max-memory-bytes", limits.memory_bytes, MiB, tebibyte, "Memory held for all users");
    flags
        .option("--handle-expiry-seconds", "N", limits.handle_expiry_seconds, "How long to keep what nobody uses (600)")
        .range(0.01, 1e7);
}

std::string flag_value(const toml::node& node) {
    if (const auto* text = node.as_string()) return text->get();
    if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
    if (const auto* whole = node.as_integer()) return std::to_string(whole->get());
    if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
    fail(Status::InvalidArgument, "expected a string, a number, true or false; the file has no sections or lists");
}

void fill_in_from_file(const options::CommandLine& flags, const std::string& path) {
    toml::table table;
    try {
        table = toml::parse(text_of(read_file(path, MiB)));
    } catch (const toml::parse_error& error) {
        fail(Status::InvalidArgument, "{}, line {}: {}", path, error.source().begin.line, error.description());
    }
    std::set<std::string> seen;
    for (const auto& [key, node] : table) {
        std::string name(key.str());
        std::ranges::replace(name, '_', '-');
        try {
            if (name == "config" || name == "check-config") fail(Status::InvalidArgument, "{} is only a flag", name);
            if (!seen.insert(name).second) fail(Status::InvalidArgument, "{} is set twice", quote(name));
            // As a flag, it would take any number for a count of how often it was given.
            if (name == "auto-initialize" && node.is_number() && flag_value(node) != "0" && flag_value(node) != "1")
                fail(Status::InvalidArgument, "auto-initialize is true or false, not {}", flag_value(node));
            flags.fill_in(name, flag_value(node));
        } catch (const Error& error) {
            throw error.within(fmt::format("{}, line {}", path, key.source().begin.line));
        }
    }
}

}  // namespace

std::optional<Config> read_config(int argc, const char* const* argv) {
    Config config;
    if (const char* from_systemd = std::getenv("STATE_DIRECTORY")) config.state_dir = from_systemd;

    std::optional<std::string> file;
    const options::CommandLine flags("tpud", "Manages Edge TPUs, and shares them between processes.");
    flags.option("--config", "FILE", file, "Flags as TOML keys (" TPUD_CONFIG_FILE ")");
    flags.flag("--check-config", config.check_config, "Check the flags and the file, and exit");
    declare_service(flags, config);
    declare_devices(flags, config);
    declare_limits(flags, config.limits);
    if (!flags.parse(argc, argv)) return std::nullopt;

    if (file || ::access(TPUD_CONFIG_FILE, F_OK) == 0) fill_in_from_file(flags, file.value_or(TPUD_CONFIG_FILE));
    if (config.socket.empty()) fail(Status::InvalidArgument, "--socket: the path is empty");
    return config;
}

}  // namespace tpud
