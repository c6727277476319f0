#include "tests/emulator/options.hpp"

#include <glib.h>

#include "lib/base/c_ptr.hpp"
#include "lib/base/file.hpp"
#include "lib/base/sha256.hpp"
#include "tests/emulator/words.hpp"

namespace tpud::emulator {
namespace {

/// Of apex_latest_single_ep.bin.
constexpr const char* stock_firmware_hash = "3b07311b174b81fd14fd2c887f40d646c0ebf2f140cc5ee5cf8befa0f3e3dc7f";

/// Where GLib puts every value given for one flag.
class Values {
public:
    Values() = default;
    Values(const Values&) = delete;
    Values& operator=(const Values&) = delete;
    ~Values() { g_strfreev(values_); }

    GOptionEntry flag(const char* name, const char* placeholder, const char* help) {
        return {name, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, static_cast<void*>(&values_), help, placeholder};
    }
    std::vector<std::string> all() const { return {values_, values_ + (values_ ? g_strv_length(values_) : 0)}; }
    std::string last(const char* absent = "") const { return values_ ? all().back() : absent; }

private:
    char** values_ = nullptr;
};

}  // namespace

Options parse_options(int argc, char** argv) {
    Values sticks, start, speed, firmware, models, trace, control, script, run_ms, usbredir, command;
    gboolean mix_inputs = FALSE;
    const std::array entries{
        sticks.flag("sticks", "N", "How many sticks to plug in (1)"),
        start.flag("start", "STATE", "dfu, warm, abandoned, halfway or interrupted (dfu)"),
        speed.flag("speed", "2|3", "The USB link (3)"),
        firmware.flag("firmware", "FILE", "The image that boots (Google's)"),
        models.flag("model", "FILE", "A compiled model that the host may run; may be repeated"),
        trace.flag("trace", "FILE", "Record the traffic as JSON lines"),
        control.flag("control", "SOCKET", "Take commands on this socket"),
        script.flag("do", "COMMAND", "Carry out a control command first; may be repeated"),
        GOptionEntry{"mix-inputs", 0, 0, G_OPTION_ARG_NONE, &mix_inputs, "Make outputs depend on inputs"},
        run_ms.flag("run-ms", "MS", "How long an inference takes (0)"),
        usbredir.flag("usbredir", "SOCKET", "Serve the stick to QEMU, and not through umockdev"),
        command.flag(G_OPTION_REMAINING, "-- COMMAND...", nullptr),
        GOptionEntry{},
    };
    const CPtr<GOptionContext, g_option_context_free> context(g_option_context_new(nullptr));
    g_option_context_set_summary(context.get(), "Runs a libusb program against emulated Coral USB accelerators.");
    g_option_context_add_main_entries(context.get(), entries.data(), nullptr);
    if (GError* error = nullptr; !g_option_context_parse(context.get(), &argc, &argv, &error)) {
        const CPtr<GError, g_error_free> owned(error);
        fail(Status::InvalidArgument, "{}", printable(error->message));
    }
    if (command.all().empty()) fail(Status::InvalidArgument, "no command follows --; see --help");

    const std::string image = firmware.last();
    return {.sticks = Words(sticks.last("1")).number<std::size_t>(0, 64),
            .start = parse_name<Start>(start.last("dfu")),
            .speed = Words(speed.last("3")).number(2, 3) == 3 ? Speed::Super : Speed::High,
            .firmware_hash = image.empty() ? stock_firmware_hash : to_hex(sha256(read_file(image, 32 * KiB))),
            .models = models.all(),
            .conditions = {.mix_inputs = mix_inputs != FALSE,
                           .run_time = from_seconds(Words(run_ms.last("0")).number(0.0, 1e6) / 1000)},
            .trace = trace.last(),
            .control = control.last(),
            .usbredir = usbredir.last(),
            .script = script.all(),
            .command = command.all()};
}

}  // namespace tpud::emulator
