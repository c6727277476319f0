#include "cli/lifecycle.hpp"

namespace tpud::cli {
namespace {

ExitCode initialize(Session& session, const LifecycleArguments& arguments) {
    return run_lifecycle(session, "initialize", arguments);
}

}  // namespace

void add_initialize(const Verbs& verbs) {
    const auto [command, arguments] = verbs.add("initialize", "Adopt devices and start them", initialize);
    command.alias("init");
    declare_lifecycle(command, arguments, "All that are present, if none is named");
}

}  // namespace tpud::cli
