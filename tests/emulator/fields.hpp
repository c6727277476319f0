#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace tpud::emulator {

using NumberPairs = std::vector<std::array<std::uint64_t, 2>>;
using Value = std::variant<bool, std::uint64_t, std::string, std::vector<std::string>, NumberPairs>;

/// The members of a JSON object, in order: a line of the trace, or a reply on the control socket.
using Fields = std::vector<std::pair<std::string, Value>>;

inline Fields& operator+=(Fields& fields, const Fields& more) {
    fields.insert(fields.end(), more.begin(), more.end());
    return fields;
}

std::string to_json_line(const Fields& fields);

}  // namespace tpud::emulator
