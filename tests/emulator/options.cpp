#include "tests/emulator/options.hpp"

#include <algorithm>

#include "lib/base/file.hpp"
#include "lib/base/sha256.hpp"
#include "lib/options/command_line.hpp"

namespace tpud::emulator {
namespace {

/// Of apex_latest_single_ep.bin.
constexpr const char* stock_firmware_hash = "3b07311b174b81fd14fd2c887f40d646c0ebf2f140cc5ee5cf8befa0f3e3dc7f";

}  // namespace

std::optional<Options> parse_options(int argc, char** argv) {
    Options chosen;
    int speed = 3;
    double run_ms = 0;
    std::string firmware;

    const options::CommandLine flags("coral-emulator", "Runs a libusb program against emulated Coral USB sticks");
    flags.footer("The program and its arguments come last, after --");
    flags.option("--sticks", "N", chosen.sticks, "How many sticks to plug in (1)").range(0, 64);
    flags.option("--start", "STATE", chosen.start, "dfu, warm, abandoned, halfway or interrupted (dfu)");
    flags.option("--speed", "2|3", speed, "The USB link (3)").range(2, 3);
    flags.option("--firmware", "FILE", firmware, "The image that boots (Google's)");
    flags.option("--model", "FILE", chosen.models, "A compiled model that the host may run");
    flags.flag("--mix-inputs", chosen.conditions.mix_inputs, "Make outputs depend on inputs");
    flags.option("--run-ms", "MS", run_ms, "How long an inference takes (0)").range(0, 1e6);
    flags.option("--trace", "FILE", chosen.trace, "Record the traffic as JSON lines");
    flags.option("--control", "SOCKET", chosen.control, "Take commands on this socket");
    flags.option("--do", "COMMAND", chosen.script, "Carry out a control command first");
    flags.option("--usbredir", "SOCKET", chosen.usbredir, "Serve the stick to QEMU, and not through umockdev");

    char** const end = argv + argc;
    char** const dashes = std::find(argv, end, std::string_view("--"));
    if (!flags.parse(static_cast<int>(dashes - argv), argv)) return std::nullopt;
    if (end - dashes < 2) fail(Status::InvalidArgument, "no command follows --; see --help");

    chosen.command.assign(dashes + 1, end);
    chosen.speed = speed == 3 ? Speed::Super : Speed::High;
    chosen.conditions.run_time = from_seconds(run_ms / 1000);
    chosen.firmware_hash = firmware.empty() ? stock_firmware_hash : to_hex(sha256(read_file(firmware, 32 * KiB)));
    return chosen;
}

}  // namespace tpud::emulator
