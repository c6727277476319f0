#pragma once

#include <string>
#include <vector>

#include "lib/base/bytes.hpp"
#include "lib/base/enum_names.hpp"

namespace tpud::emulator {

/// One thing that crosses the bus in a run.
struct Step {
    enum class Kind { Send, Receive, Event };
    enum class Target { Output, Input, Parameter, Scratch, Instructions };

    /// Seen from the host.
    Kind kind;
    Target target = Target::Instructions;
    /// The tag of its header or its event.
    std::uint8_t tag = 0;
    std::string layer;
    /// The number of the chunk or of the input layer.
    std::size_t index = 0;
    std::size_t offset = 0;
    std::size_t size = 0;
};
constexpr auto names_of(Step::Target) { return names("output", "input", "parameter", "scratch", "instructions"); }

struct Chunk {
    /// With the link fields zeroed.
    Bytes instructions;
    /// Where each 32-bit link field starts, in bits and in ascending order.
    std::vector<std::size_t> links;
};

/// Zeroes the link field that starts at bit `first`, and returns what it held.
std::uint32_t take_link(MutableByteView instructions, std::size_t first);

/// One executable of a compiled model, as much of it as the device would see.
struct Program {
    enum class Role { StandAlone, ParameterCaching, ExecutionOnly };

    /// The same for the executables of one file.
    std::size_t model = 0;
    Role role = Role::StandAlone;
    std::uint64_t token = 0;
    std::vector<Chunk> chunks;
    Bytes parameters;
    std::vector<std::size_t> input_sizes;
    std::vector<Step> steps;
};
constexpr auto names_of(Program::Role) { return names("stand_alone", "parameter_caching", "execution_only"); }

/// The executables of a compiled TFLite model or of a bare package.
std::vector<Program> read_programs(ByteView file);

}  // namespace tpud::emulator
