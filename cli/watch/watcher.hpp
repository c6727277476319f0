#pragma once

#include "cli/terminal.hpp"
#include "lib/client/client.hpp"

namespace tpud::cli {

/// The daemon at one moment. Taking one causes no traffic to any device.
struct Snapshot {
    JsonView status;
    std::vector<JsonView> devices;
    /// The result of `clients.list`.
    JsonView usage;
    /// The result of the request that went with them, if one did.
    JsonView extra;
};

/// In one round trip.
Snapshot take_snapshot(client::Client& daemon, const std::optional<client::Request>& extra = {},
                       Duration patience = client::Client::usual_patience);

/// The version, and the counts of devices and clients.
Row headline(const Snapshot& seen);

/// Takes snapshots of a daemon that may come and go, over one connection while that lasts.
class Watcher {
public:
    Watcher(std::string socket, client::Request extra) : socket_(std::move(socket)), extra_(std::move(extra)) {}

    /// Throws, within a few seconds, while the daemon is away or frozen.
    Snapshot look();

private:
    Snapshot look_through(client::Client daemon);

    std::string socket_;
    client::Request extra_;
    std::optional<client::Client> daemon_;
};

}  // namespace tpud::cli
