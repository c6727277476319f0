#include "cli/watch/watcher.hpp"

#include <algorithm>
#include <utility>

#include "lib/base/text.hpp"

namespace tpud::cli {

Snapshot take_snapshot(client::Client& daemon, const std::optional<client::Request>& extra, Duration patience) {
    const client::CallId status = daemon.send({"status"});
    const client::CallId devices = daemon.send({"devices.list"});
    const client::CallId usage = daemon.send({"clients.list"});
    const std::optional<client::CallId> more = extra ? std::optional(daemon.send(*extra)) : std::nullopt;
    const auto result = [&](client::CallId call) { return daemon.wait(call, patience).result; };
    return {result(status), result(devices)["devices"].items(), result(usage), more ? result(*more) : JsonView()};
}

Row headline(const Snapshot& seen) {
    const auto connected = std::ranges::count_if(
        seen.usage["clients"].items(), [](const JsonView& client) { return client["connections"].integer() > 0; });
    return {
        {"tpud " + seen.status["version"].text(), Tone::Heading},
        fmt::format(": {}, {} ready, {}", counted(static_cast<std::size_t>(seen.status["devices"].integer()), "device"),
                    seen.status["ready"].integer(), counted(static_cast<std::size_t>(connected), "client"))};
}

Snapshot Watcher::look() {
    if (daemon_) {
        try {
            return look_through(*std::exchange(daemon_, std::nullopt));
        } catch (const Error& error) {
            // Anything else may only mean that it has restarted since the last look.
            if (error.status() == Status::DeadlineExceeded) throw;
        }
    }
    return look_through(client::Client(socket_));
}

/// The connection is kept only if it works.
Snapshot Watcher::look_through(client::Client daemon) {
    // Well inside Prometheus's usual timeout of 10 s.
    constexpr Duration patience = 3s;
    Snapshot seen = take_snapshot(daemon, extra_, patience);
    daemon_ = std::move(daemon);
    return seen;
}

}  // namespace tpud::cli
