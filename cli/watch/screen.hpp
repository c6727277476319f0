#pragma once

#include <termios.h>

#include <csignal>
#include <optional>

#include "cli/terminal.hpp"
#include "lib/base/time.hpp"
#include "lib/base/unique_fd.hpp"

namespace tpud::cli {

struct Extent {
    std::size_t columns = 80;
    std::size_t rows = 24;
};

/// Nothing unless standard output is a terminal that can be drawn on.
std::optional<Extent> terminal_extent();

/// The whole terminal. It is given back as it was at the end, and while the process is suspended.
class Screen {
public:
    enum class Input { Timeout, Redraw, Up, Down, Quit };

    Screen();
    /// A signal that ended the show takes its usual course from here, so that the shell learns of it.
    ~Screen();
    Screen(const Screen&) = delete;
    Screen& operator=(const Screen&) = delete;

    /// Replaces all that is shown. Whatever does not fit is cut off.
    static void draw(const std::vector<Row>& lines, Extent extent);
    Input wait(Instant deadline);

private:
    void take() const;
    void give_back() const;
    Input read_signal();

    termios settings_{};
    sigset_t mask_{};
    UniqueFd signals_;
    std::optional<int> ended_by_;
};

}  // namespace tpud::cli
