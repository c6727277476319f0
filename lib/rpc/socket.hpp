#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lib/base/unique_fd.hpp"

/// Unix stream sockets that carry descriptors, for both ends.
namespace tpud::rpc {

inline constexpr std::string_view system_socket_path = "/run/tpud/tpud.sock";
inline constexpr std::size_t max_descriptors_per_message = 16;

/// $TPUD_SOCKET, or else the system's.
std::string default_socket_path();

/// A socket that does not block, bound to a path that must not exist yet, and not yet listening.
UniqueFd bind_socket(const std::string& path);

/// A socket that does not block. The error is `NotFound` with no such path, `Unavailable` with nobody listening,
/// `PermissionDenied`, or `ResourceExhausted` when too many others are waiting to connect.
UniqueFd connect_socket(const std::string& path);

/// Returns how many bytes were sent, and 0 when the socket is full. The descriptors go with the first byte.
std::size_t send_some(int socket, std::string_view bytes, std::span<const int> descriptors = {});

/// Whether the other end has read all that was sent.
bool all_read(int socket);

struct Received {
    /// 0 at the end of the stream.
    std::size_t size = 0;
    std::vector<UniqueFd> descriptors;
    /// Some were sent that were unwanted, or that this process had no room to open.
    bool descriptors_lost = false;
};

enum class Descriptors { Wanted, Unwanted };

/// Nothing when no bytes are waiting.
std::optional<Received> receive_some(int socket, std::span<char> buffer, Descriptors descriptors = Descriptors::Wanted);

}  // namespace tpud::rpc
