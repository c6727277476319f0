#include "cli/lifecycle.hpp"

namespace tpud::cli {
namespace {

ExitCode shut_down(Session& session, const LifecycleArguments& arguments) {
    return run_lifecycle(session, "shutdown", arguments);
}

}  // namespace

void add_shutdown(const Verbs& verbs) {
    const auto [command, arguments] =
        verbs.add("shutdown", "Stop devices and give them up; the daemon keeps running", shut_down);
    declare_lifecycle(command, arguments, "All that are present, if none is named");
    declare_force(command, arguments);
}

}  // namespace tpud::cli
