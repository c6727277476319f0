#pragma once

#include <cstdint>

#include "cli/terminal.hpp"
#include "lib/rpc/json_view.hpp"

namespace tpud::cli {

inline constexpr std::string_view no_clients = "No clients.";

/// Marks the number of a client whose pid the daemon cannot see, as in "c7".
inline constexpr char client_prefix = 'c';

/// The result of `clients.list` in at most `height` lines, the headings among them; none if there are no clients.
/// Names are cut short to fit `width`, as far as leaves them readable.
std::vector<Row> process_table(const JsonView& usage, std::size_t width, std::size_t height = SIZE_MAX);

/// The name of a client's user, or its number if it has none here.
std::string user_of(const JsonView& client);

}  // namespace tpud::cli
