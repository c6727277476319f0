#pragma once

#include <string>
#include <vector>

#include "lib/base/bytes.hpp"

// umockdev's own sender aborts the process when a monitor's queue is full, which a busy machine or a stopped program
// soon brings about. It also cannot describe a device whose files are already gone.
namespace tpud::emulator {

/// What udev broadcasts for an event with these NAME=VALUE properties.
Bytes udev_message(const std::vector<std::string>& properties);

/// Waits a while for room in the monitor's queue, and then drops the message as the kernel would.
void send_to_monitor(const std::string& socket, ByteView message);

}  // namespace tpud::emulator
