#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string_view>

namespace tpud {

/// Only declared here. A source file that looks inside one includes <nlohmann/json.hpp>.
using Json = nlohmann::json;

/// Throws `InvalidArgument`, with the line, the column and the cause.
Json parse_json(std::string_view text);

}  // namespace tpud
