#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "lib/coral/sysfs.hpp"

/// Who may open a stick's device node, and who has. The node itself is never opened.
namespace tpud::coral {

enum class NodeAccess { Usable, Absent, Forbidden };

/// For this process.
NodeAccess node_access(const Stick& stick);

/// For a named user, going by the node's owner, group and mode. Nothing if there is no such user.
std::optional<NodeAccess> node_access(const Stick& stick, const char* user);

struct Process {
    pid_t pid;
    /// As ps shows it. The process chose it, so it is not safe to print as it is.
    std::string name;
};

/// The processes that have the stick's node open, among those that this one may inspect: all for root, and otherwise
/// those of the same user. It reads the whole of /proc, so keep it off the event loop.
std::vector<Process> holders_of(const Stick& stick);

}  // namespace tpud::coral
