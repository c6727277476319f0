#include "tests/emulator/rigs/terminal.hpp"

#include <fcntl.h>
#include <termios.h>

#include <array>
#include <cstdlib>

#include "lib/base/error.hpp"

namespace tpud::emulator {

Terminal::Terminal() : master_(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)) {
    std::array<char, 64> name{};
    if (!master_ || ::unlockpt(master_.get()) != 0 || ::ptsname_r(master_.get(), name.data(), name.size()) != 0) {
        fail_errno("cannot create a pseudo-terminal");
    }
    path_ = name.data();
    slave_ = UniqueFd(::open(path_.c_str(), O_RDWR | O_NOCTTY | O_CLOEXEC));
    if (!slave_) fail_errno("cannot open {}", path_);
    set_ready(false);
}

void Terminal::set_ready(bool ready) {
    if (std::exchange(ready_, ready) == ready) return;
    if (::tcflow(slave_.get(), ready ? TCOON : TCOOFF) != 0) fail_errno("cannot control the flow of {}", path_);
}

}  // namespace tpud::emulator
