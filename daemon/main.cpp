#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

#include "daemon/daemon.hpp"
#include "lib/base/error.hpp"
#include "lib/base/text.hpp"
#include "lib/base/unique_fd.hpp"

namespace {

constexpr int exit_failed = 1;
constexpr int exit_usage = 2;

void prepare_process() {
    // A closed log or a file size limit should give an error, not end the process.
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);

    // The usual soft limit is below our limit on connections. It exists for select(), which we do not use.
    rlimit files{};
    ::getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);

    // Once there are threads, each doubling of the table of descriptors stalls its caller for 10 ms or more.
    const auto highest = static_cast<int>(std::min<rlim_t>(files.rlim_max, 16384) - 1);
    const tpud::UniqueFd grows_the_table(::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, highest));
}

}  // namespace

int main(int argc, char** argv) {
    using namespace tpud;

    std::optional<Config> config;
    try {
        config = read_config(argc, argv);
    } catch (const std::exception& error) {
        std::fprintf(stderr, "tpud: %s\n", printable(error.what()).c_str());
        return exit_usage;
    }
    if (!config) return 0;
    if (config->check_config) {
        std::puts("The configuration is valid.");
        return 0;
    }

    try {
        prepare_process();
        log::start(config->log_level);
        run_daemon(*config);
        return 0;
    } catch (const std::exception& error) {
        log::error("{}", error.what());
        return exit_failed;
    }
}
