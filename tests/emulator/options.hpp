#pragma once

#include "tests/emulator/device/stick.hpp"

namespace tpud::emulator {

struct Options {
    std::size_t sticks = 1;
    Start start = Start::Dfu;
    Speed speed = Speed::Super;
    /// The SHA-256 of the one image that boots, in hex.
    std::string firmware_hash;
    std::vector<std::string> models;
    Conditions conditions;
    std::string trace;
    std::string control;
    std::string usbredir;
    /// Control commands to carry out before the command starts.
    std::vector<std::string> script;
    std::vector<std::string> command;
};

/// Returns nothing if it has printed the help or the version instead.
std::optional<Options> parse_options(int argc, char** argv);

}  // namespace tpud::emulator
