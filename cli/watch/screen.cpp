#include "cli/watch/screen.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "lib/base/error.hpp"

namespace tpud::cli {
namespace {

/// The alternate screen, with no cursor and no wrapping: a terminal may disagree with us on a character's width.
constexpr std::string_view enter = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view leave = "\x1b[?7h\x1b[?25h\x1b[?1049l";

Screen::Input read_keys() {
    std::array<char, 64> buffer{};
    const ssize_t size = ::read(STDIN_FILENO, buffer.data(), buffer.size());
    if (size <= 0) return Screen::Input::Quit;
    const std::string_view keys(buffer.data(), static_cast<std::size_t>(size));
    if (keys.find_first_of("qQ") != std::string_view::npos) return Screen::Input::Quit;
    if (keys.ends_with('k') || keys.ends_with("\x1b[A")) return Screen::Input::Up;
    if (keys.ends_with('j') || keys.ends_with("\x1b[B")) return Screen::Input::Down;
    return Screen::Input::Redraw;
}

}  // namespace

std::optional<Extent> terminal_extent() {
    winsize size{};
    if (!can_draw_on(STDOUT_FILENO) || ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0) return std::nullopt;
    // A serial console does not know its size.
    return size.ws_col > 0 && size.ws_row > 0 ? Extent{size.ws_col, size.ws_row} : Extent{};
}

Screen::Screen() {
    if (::tcgetattr(STDIN_FILENO, &settings_) != 0) fail_errno("cannot read the terminal's settings");
    sigset_t wanted{};
    ::sigemptyset(&wanted);
    for (const int each : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH}) ::sigaddset(&wanted, each);
    signals_ = UniqueFd(::signalfd(-1, &wanted, SFD_CLOEXEC));
    if (!signals_) fail_errno("cannot watch for signals");
    ::sigprocmask(SIG_BLOCK, &wanted, &mask_);
    take();
}

Screen::~Screen() {
    give_back();
    if (ended_by_) ::raise(*ended_by_);
    ::sigprocmask(SIG_SETMASK, &mask_, nullptr);
}

void Screen::take() const {
    termios unbuffered = settings_;
    unbuffered.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    unbuffered.c_cc[VMIN] = 1;
    ::tcsetattr(STDIN_FILENO, TCSANOW, &unbuffered);
    print_verbatim(enter);
}

void Screen::give_back() const {
    print_verbatim(leave);
    std::fflush(stdout);
    ::tcsetattr(STDIN_FILENO, TCSANOW, &settings_);
}

void Screen::draw(const std::vector<Row>& lines, Extent extent) {
    std::string frame;
    for (std::size_t row = 0; row < extent.rows; ++row) {
        frame += fmt::format("\x1b[{}H\x1b[K", row + 1);
        if (row < lines.size()) frame += painted(lines[row], extent.columns);
    }
    print_verbatim(frame);
    flush_output();
}

Screen::Input Screen::wait(Instant deadline) {
    std::array<pollfd, 2> sources{{{.fd = signals_.get(), .events = POLLIN}, {.fd = STDIN_FILENO, .events = POLLIN}}};
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(std::max<Duration>(deadline - now(), 0s));
    const int ready = ::poll(sources.data(), sources.size(), static_cast<int>(left.count()));
    if (ready < 0 && errno != EINTR) fail_errno("cannot wait for a key");
    if (ready <= 0) return Input::Timeout;
    return sources[0].revents != 0 ? read_signal() : read_keys();
}

Screen::Input Screen::read_signal() {
    signalfd_siginfo signal{};
    if (::read(signals_.get(), &signal, sizeof signal) < 0) fail_errno("cannot read a signal");
    if (signal.ssi_signo == SIGTSTP) {
        give_back();
        ::raise(SIGSTOP);
        take();
    } else if (signal.ssi_signo != SIGWINCH) {
        ended_by_ = static_cast<int>(signal.ssi_signo);
    }
    return ended_by_ ? Input::Quit : Input::Redraw;
}

}  // namespace tpud::cli
