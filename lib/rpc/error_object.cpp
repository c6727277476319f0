#include "lib/rpc/error_object.hpp"

namespace tpud::rpc {

Code code_for(const Error& error) {
    switch (error.status()) {
    case Status::InvalidArgument: return Code::InvalidParams;
    case Status::Internal: return Code::InternalError;
    default: return Code::Failed;
    }
}

void write_error(JsonWriter& json, Code code, const Error& error) {
    json.object([&] {
        json.field("code", static_cast<int>(code)).field("message", error.message()).key("data").object([&] {
            json.field("status", error.status());
            if (!error.reason().empty()) json.field("reason", error.reason());
            if (!error.hint().empty()) json.field("hint", error.hint());
        });
    });
}

}  // namespace tpud::rpc
