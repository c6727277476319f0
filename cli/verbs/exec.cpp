#include <algorithm>
#include <cstdlib>

#include "cli/verbs.hpp"
#include "lib/base/c_ptr.hpp"

namespace tpud::cli {
namespace {

struct ExecArguments {
    std::vector<std::string> command;
};

/// Empty if there is no such file.
std::string real_path(const std::string& file) {
    const CPtr<char, std::free> real(::realpath(file.c_str(), nullptr));
    return real ? real.get() : "";
}

std::string real_folder_of(const std::string& file) {
    const std::string path = real_path(file);
    return path.substr(0, path.rfind('/'));
}

/// It is found from where this program is, so a build folder and an installation each use their own, even if moved.
std::string library_folder() {
    const std::string here = real_folder_of("/proc/self/exe");
    for (const char* relative : {"lib/delegate", INSTALLED_DELEGATE_DIR}) {
        std::string folder = real_folder_of(fmt::format("{}/{}/libedgetpu.so.1.0", here, relative));
        if (folder.find_first_of(":;") != std::string::npos) {
            fail(Status::FailedPrecondition, "exec: LD_LIBRARY_PATH cannot name {}, for its ':' or ';'", folder);
        }
        if (!folder.empty()) return folder;
    }
    throw Error(Status::NotFound,
                fmt::format("exec: there is no libedgetpu.so.1.0 in {}/" INSTALLED_DELEGATE_DIR, here), "",
                "install tpud again; in a build folder, run 'ninja'");
}

/// The command may change its folder before it connects, or connects again.
std::string anchored(const std::string& path) {
    return path.starts_with('/') ? path : fmt::format("{}/{}", real_path("."), path);
}

void set_variable(const char* name, const std::string& value) {
    if (::setenv(name, value.c_str(), 1) != 0) fail_errno("exec: cannot set {}", name);
}

ExitCode exec(Session& session, const ExecArguments&) {
    // The words come as they were typed, since the parser takes one such as "[1,2]" for a list.
    const auto dashes = std::ranges::find(session.words, std::string_view("--"));
    if (session.words.end() - dashes < 2) throw usage_error("exec: put the command after '--'");
    std::vector<char*> command(dashes + 1, session.words.end());
    command.push_back(nullptr);

    // An empty entry would stand for the current folder.
    const char* others = std::getenv("LD_LIBRARY_PATH");
    const bool alone = others == nullptr || *others == '\0';
    set_variable("LD_LIBRARY_PATH", alone ? library_folder() : fmt::format("{}:{}", library_folder(), others));
    set_variable("TPUD_SOCKET", anchored(session.socket));
    ::execvp(command.front(), command.data());
    fail_errno("exec: cannot run {}", std::string_view(command.front()));
}

}  // namespace

void add_exec(const Verbs& verbs) {
    const auto [command, arguments] =
        verbs.add("exec", "Run a program with tpud's libedgetpu in place of Google's", exec);
    command.option("COMMAND", "", arguments.command, "After '--': the program and its arguments");
}

}  // namespace tpud::cli
