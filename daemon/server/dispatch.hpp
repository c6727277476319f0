#pragma once

#include "daemon/server/connection.hpp"

namespace tpud {

/// Treats a parsed message as JSON-RPC 2.0: checks each request in it against the method table, and starts its call.
/// A batch can outlast a turn, so it is only given back, for the connection to play.
[[nodiscard]] Connection::Batch dispatch(const std::shared_ptr<Connection>& connection,
                                         const std::shared_ptr<const Json>& message, bool large);

}  // namespace tpud
