#include <glib.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>

#include "lib/base/c_ptr.hpp"
#include "lib/base/text.hpp"
#include "tests/emulator/control_socket.hpp"
#include "tests/emulator/options.hpp"

namespace tpud::emulator {
namespace {

constexpr int exit_rule_broken = 99;
constexpr int exit_cannot_start = 125;

pid_t spawn(std::vector<std::string> command, const std::vector<std::string>& settings) {
    CPtr<char*, g_strfreev> environment(g_get_environ());
    for (const std::string& setting : settings) {
        const std::size_t equals = setting.find('=');
        const std::string name = setting.substr(0, equals);
        environment.reset(g_environ_setenv(environment.release(), name.c_str(), &setting[equals + 1], TRUE));
    }
    std::vector<char*> arguments(command.size() + 1);
    for (std::size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();

    // GLib ignores SIGPIPE, which the command must not inherit.
    sigset_t restored;
    sigemptyset(&restored);
    sigaddset(&restored, SIGPIPE);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    const CPtr<posix_spawnattr_t, posix_spawnattr_destroy> owned(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &restored);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

    pid_t child = 0;
    errno = ::posix_spawnp(&child, arguments[0], nullptr, &attributes, arguments.data(), environment.get());
    if (errno != 0) fail_errno("cannot start {}", quote(command[0]));
    return child;
}

/// Serves the sticks until the command ends, and returns its status as a shell would.
int supervise(EventLoop& loop, const std::vector<std::string>& command, const std::vector<std::string>& environment) {
    pid_t child = 0;
    int status = 0;
    const SignalWatch on_exit(loop, SIGCHLD, [&] {
        if (::waitpid(child, &status, WNOHANG) == child) loop.stop();
    });
    std::deque<SignalWatch> forwarded;
    for (const int signal : {SIGTERM, SIGINT, SIGHUP}) {
        forwarded.emplace_back(loop, signal, [&child, signal] { ::kill(child, signal); });
    }
    child = spawn(command, environment);
    loop.run();
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void set_up(const Scene& scene, const Options& options) {
    const auto held = scene.lab.lock();
    for (const std::string& model : options.models) scene.lab.load_model(model);
    for (std::size_t number = 0; number < options.sticks; ++number) {
        Stick& stick = scene.sticks.emplace_back(scene.lab, number, options.firmware_hash);
        stick.conditions = options.conditions;
        scene.rig.add(stick);
        stick.plug(options.start, options.speed);
    }
    for (const std::string& line : options.script) run_command(scene, line);
}

int run(const Options& options) {
    EventLoop loop;
    Lab lab(loop, options.trace);
    std::deque<Stick> sticks;
    auto rig = options.usbredir.empty() ? make_umockdev_rig(lab) : make_usbredir_rig(loop, lab, options.usbredir);
    const Scene scene{lab, sticks, *rig};
    set_up(scene, options);

    std::vector<std::string> environment = rig->environment();
    std::optional<ControlSocket> control;
    if (!options.control.empty()) {
        control.emplace(loop, options.control, scene);
        environment.push_back("CORAL_EMULATOR_CONTROL=" + options.control);
    }
    const int status = supervise(loop, options.command, environment);

    const auto held = lab.lock();
    if (lab.violations().empty()) return status;
    fmt::print(stderr, "coral-emulator: failed: {}, the first being: {}\n",
               counted(lab.violations().size(), "broken rule"), printable(lab.violations().front()));
    return exit_rule_broken;
}

}  // namespace
}  // namespace tpud::emulator

int main(int argc, char** argv) {
    try {
        const auto options = tpud::emulator::parse_options(argc, argv);
        return options ? tpud::emulator::run(*options) : 0;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "coral-emulator: %s\n", error.what());
        return tpud::emulator::exit_cannot_start;
    }
}
