#pragma once

#include <sys/ioctl.h>

/// What the preloaded library and the emulator agree on.
namespace tpud::emulator::preload {

/// Stands in for lseek() on a node. The argument is the offset.
inline constexpr unsigned long seek_request = _IO('U', 0xfe);
/// Sent before close(), so that the claim is gone by the time close() returns.
inline constexpr unsigned long close_request = _IO('U', 0xff);

/// Under the testbed, this folder mirrors /dev. The size of a node's file there is how many opens are still to fail.
inline constexpr const char* refusals_folder = "/refusals";

}  // namespace tpud::emulator::preload
