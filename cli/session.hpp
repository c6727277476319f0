#pragma once

#include "lib/client/client.hpp"

namespace tpud::cli {

enum class ExitCode { Done = 0, Failed = 1, Usage = 2, NoDaemon = 3, NotPermitted = 4, TimedOut = 5, NoSuchDevice = 6 };

/// For a method that may take its default timeout of 60 s. The daemon should be the one to give up.
inline constexpr Duration long_patience = 65s;

/// What every verb is given: the global flags, and the daemon.
class Session {
public:
    std::string socket = rpc::default_socket_path();
    bool json = false;
    /// The whole command line, unparsed.
    std::span<char*> words;

    /// Connects on first use, so that verbs which need no daemon work without one.
    client::Client& daemon();

    /// With --json, prints the result and returns true: the verb then prints nothing more.
    bool print_if_json(const client::Reply& reply) const;
    /// The same for a result that tpuctl makes itself, as the members of an object.
    bool print_if_json(const std::function<void(JsonWriter&)>& write_members) const;

    /// Says what went wrong, as text or as JSON, and returns the exit code for it.
    ExitCode report(const Error& error) const;

private:
    std::optional<client::Client> client_;
};

/// For a mistake in the command line that only the verb can see.
Error usage_error(std::string message);

ExitCode exit_code_for(const Error& error);

/// `Failed` for a result whose `success` is false.
ExitCode exit_code_of(const JsonView& result);

/// The entries of `devices.list`.
std::vector<JsonView> list_devices(client::Client& daemon);

/// Writes `devices`, unless there are none, which means all.
void write_devices(JsonWriter& json, const std::vector<std::string>& devices);

}  // namespace tpud::cli
