#include "cli/inference/progress.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "cli/terminal.hpp"

namespace tpud::cli {
namespace {

constexpr std::size_t bar_width = 20;

}  // namespace

Progress::Progress(std::size_t total) : total_(total), enabled_(can_draw_on(STDERR_FILENO)) {}

void Progress::advance() {
    ++done_;
    if (!enabled_) return;
    const double rate = static_cast<double>(done_) / to_seconds(now() - began_);
    const std::string line =
        fmt::format("\r[{:<{}}] {}/{}  {:.0f}/s  {:.0f} s left\x1b[K", std::string(bar_width * done_ / total_, '#'),
                    bar_width, done_, total_, rate, static_cast<double>(total_ - done_) / rate);
    std::fputs(line.c_str(), stderr);
    visible_ = true;
}

void Progress::clear() {
    if (visible_) std::fputs("\r\x1b[K", stderr);
    visible_ = false;
}

}  // namespace tpud::cli
