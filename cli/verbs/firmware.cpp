#include "cli/firmware_flags.hpp"
#include "cli/terminal.hpp"
#include "cli/verbs.hpp"
#include "lib/base/base64.hpp"
#include "lib/base/file.hpp"

namespace tpud::cli {
namespace {

/// In base64 this still fits in a message.
constexpr std::size_t largest_file_to_send = 2 * MiB;

struct FirmwareArguments {
    std::string file;
    coral::FirmwareSettings settings;
};

bool daemon_is_running(Session& session) {
    try {
        session.daemon();
        return true;
    } catch (const Error& error) {
        if (error.reason() != client::no_daemon) throw;
        return false;
    }
}

void hand_to_daemon(Session& session, Bytes file, const coral::FirmwareHash& hash) {
    try {
        file = coral::extract_firmware(file, hash);
    } catch (const Error&) {
        // The daemon has the last word: it may be configured with another hash.
        if (file.size() > largest_file_to_send) throw;
    }
    const auto params = [&](JsonWriter& json) { json.field("base64", to_base64(file)); };
    const client::Reply reply = session.daemon().call({"firmware.import", params}, long_patience);
    if (session.print_if_json(reply)) return;
    print_line({"Imported the firmware."});
    for (const JsonView& device : reply.result["restarted"].items()) print_line({"Starting " + device.text() + "."});
}

void save_for_daemon(const Session& session, ByteView file, const coral::FirmwareSettings& settings) {
    const Bytes image = coral::extract_firmware(file, settings.sha256);
    std::string path;
    try {
        path = coral::keep_firmware(image, settings.state_dir);
    } catch (const Error& error) {
        throw Error(error.status(), error.message(), error.reason(),
                    "use sudo, or name another folder with --state-dir");
    }
    if (!session.print_if_json([&](JsonWriter& json) { json.field("success", true).field("path", path); })) {
        print_line({fmt::format("tpud is not running. Saved the firmware as {}, for when it starts.", path)});
    }
}

ExitCode import_firmware(Session& session, const FirmwareArguments& arguments) {
    Bytes file = read_file(arguments.file, coral::firmware_file_limit);
    const bool running = daemon_is_running(session);
    try {
        if (running) {
            hand_to_daemon(session, std::move(file), arguments.settings.sha256);
        } else {
            save_for_daemon(session, file, arguments.settings);
        }
    } catch (const Error& error) {
        throw error.within("cannot import " + arguments.file);
    }
    return ExitCode::Done;
}

}  // namespace

void add_firmware(const Verbs& verbs) {
    const auto [command, arguments] = verbs.group("firmware", "Manage the Coral firmware")
                                          .add("import", "Check the firmware, and keep a copy", import_firmware);
    command.option("FILE", "", arguments.file, "apex_latest_single_ep.bin, or Google's libedgetpu.so.1").required();
    declare_firmware_flags(command, arguments.settings);
}

}  // namespace tpud::cli
