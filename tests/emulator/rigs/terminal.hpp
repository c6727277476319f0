#pragma once

#include <string>

#include "lib/base/unique_fd.hpp"

namespace tpud::emulator {

/// The pseudo-terminal behind a device node. It polls as usbfs does: writable while a transfer can be reaped, and in
/// error once the device is gone, which is when this is destroyed. A regular file would always poll ready.
class Terminal {
public:
    Terminal();

    const std::string& path() const { return path_; }
    void set_ready(bool ready);

private:
    UniqueFd master_;
    UniqueFd slave_;
    std::string path_;
    bool ready_ = true;
};

}  // namespace tpud::emulator
