// The Coral driver, through the real libusb. on_emulator.py runs this program beside an emulated stick.

#include <doctest/doctest.h>
#include <fcntl.h>

#include <cstdlib>

#include "drivers/coral/driver.hpp"
#include "lib/base/error.hpp"
#include "lib/base/file.hpp"
#include "lib/rpc/socket.hpp"
#include "tests/conformance/rig.hpp"

namespace tpud::conformance {
namespace {

std::string setting(const char* name) {
    const char* value = std::getenv(name);
    // Without the emulator, the suite would take hold of a real stick.
    if (!value) fail(Status::FailedPrecondition, "{} is not set: run this through on_emulator.py", name);
    return value;
}

class CoralRig final : public Rig {
public:
    CoralRig() : control_(rpc::connect_socket(setting("CORAL_EMULATOR_CONTROL"))) {
        // To make it block.
        REQUIRE(::fcntl(control_.get(), F_SETFL, 0) == 0);
        for (const char* line : {"clear 0", "temperature 0 40", "replug 0"}) command(line);
    }

    std::unique_ptr<hal::Driver> make_driver() override {
        return coral::make_driver({.file = setting("FIRMWARE"), .sha256 = {setting("FIRMWARE_SHA256")}});
    }

    void unplug() override { command("unplug 0"); }
    void replug() override { command("replug 0"); }
    void set_held_by_other(bool held) override { command(held ? "foreign 0 claim" : "foreign 0 release"); }
    void hang_next_run() override { command("hang 0"); }
    void wedge() override { command("wedge 0"); }
    void set_temperature(std::optional<double> celsius) override {
        command(celsius ? fmt::format("temperature 0 {}", *celsius) : "temperature 0 dead");
    }

private:
    void command(const std::string& line) const {
        write_all(control_.get(), "the emulator", bytes_of(line + '\n'));
        std::string reply;
        for (char next = 0; ::read(control_.get(), &next, 1) == 1 && next != '\n';) reply += next;
        REQUIRE_MESSAGE(reply.starts_with(R"({"ok":true)"), line, ": ", reply);
    }

    UniqueFd control_;
};

}  // namespace

std::unique_ptr<Rig> make_rig() { return std::make_unique<CoralRig>(); }

}  // namespace tpud::conformance
