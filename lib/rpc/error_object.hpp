#pragma once

#include "lib/base/error.hpp"
#include "lib/rpc/json_writer.hpp"

namespace tpud::rpc {

/// JSON-RPC 2.0's own error codes, and ours for everything that they do not cover.
enum class Code {
    ParseError = -32700,
    InvalidRequest = -32600,
    MethodNotFound = -32601,
    InvalidParams = -32602,
    InternalError = -32603,
    Failed = -32000,
};

/// The code for a failure of a method that was found.
Code code_for(const Error& error);

/// Writes the value of a reply's `error` member.
void write_error(JsonWriter& json, Code code, const Error& error);

}  // namespace tpud::rpc
