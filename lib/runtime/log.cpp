#include "lib/runtime/log.hpp"

#include <spdlog/async_logger.h>
#include <spdlog/details/thread_pool.h>
#include <spdlog/sinks/ansicolor_sink.h>
#include <spdlog/sinks/systemd_sink.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "lib/base/text.hpp"

namespace tpud::log {
namespace {

constexpr std::size_t backlog_lines = 1024;

// Written once, by start(), before there are other threads. In this order, the writer has ended when the logger goes.
std::shared_ptr<spdlog::logger> logger;
std::shared_ptr<spdlog::details::thread_pool> writer;

spdlog::level::level_enum to_spdlog(Level level) {
    constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::err};
    return levels.at(static_cast<std::size_t>(level));
}

// The test that systemd.exec(5) prescribes: the variable alone may have been inherited.
bool stderr_is_journal() {
    const char* stream = std::getenv("JOURNAL_STREAM");
    struct stat info{};
    return stream != nullptr && ::fstat(STDERR_FILENO, &info) == 0 &&
           fmt::format("{}:{}", info.st_dev, info.st_ino) == stream;
}

spdlog::sink_ptr make_sink() {
    if (stderr_is_journal()) return std::make_shared<spdlog::sinks::systemd_sink_st>();
    auto sink = std::make_shared<spdlog::sinks::ansicolor_stderr_sink_st>();
    sink->set_pattern("%Y-%m-%d %T.%e %^%l%$: %v");
    return sink;
}

}  // namespace

void start(Level threshold) {
    // A thread of its own does the writing, so that a full pipe or a slow disk costs lines and never stalls a caller.
    writer = std::make_shared<spdlog::details::thread_pool>(backlog_lines, 1);
    logger = std::make_shared<spdlog::async_logger>("tpud", make_sink(), writer,
                                                    spdlog::async_overflow_policy::overrun_oldest);
    logger->set_level(to_spdlog(threshold));
}

void write(Level level, fmt::string_view format, fmt::format_args args) {
    if (!logger || !logger->should_log(to_spdlog(level))) return;
    const std::string line = printable(fmt::vformat(format, args));
    logger->log(to_spdlog(level), spdlog::string_view_t(line));
}

}  // namespace tpud::log
