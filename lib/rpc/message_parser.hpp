#pragma once

#include <memory>

#include "lib/rpc/json.hpp"

namespace simdjson::dom {
class parser;
}

namespace tpud::rpc {

/// Gives the same trees as parse_json(), several times faster. Clients cannot share it: Debian has simdjson only as a
/// shared library, and the drop-in library may need none. It keeps room for its largest text. One thread at a time.
class MessageParser {
public:
    MessageParser();
    ~MessageParser();

    /// Throws as parse_json() does.
    std::shared_ptr<const Json> parse(std::string_view text);

private:
    std::unique_ptr<simdjson::dom::parser> parser_;
};

}  // namespace tpud::rpc
