#include <cmath>

#include "daemon/methods/methods.hpp"
#include "lib/base/version.hpp"

namespace tpud {
namespace {

std::string_view schema_of(Param::Type type) {
    switch (type) {
    case Param::Type::Boolean: return R"("type":"boolean")";
    case Param::Type::Integer: return R"("type":"integer")";
    case Param::Type::Number: return R"("type":"number")";
    case Param::Type::String: return R"("type":"string")";
    case Param::Type::Object: return R"("type":"object")";
    case Param::Type::Array: return R"("type":"array")";
    case Param::Type::Device: return R"("type":["string","integer"])";
    case Param::Type::DeviceList: return R"("type":"array","minItems":1,"items":{"type":["string","integer"]})";
    }
    return {};
}

void describe(JsonWriter& json, const Method& method, const Param& param) {
    json.field("name", param.name).field("summary", param.summary);
    json.field("required", param.need == Param::Need::Required).key("schema").object([&] {
        json.raw(schema_of(param.type));
        if (!param.choices.empty()) json.field("enum", param.choices);
        if (std::isfinite(param.least)) json.field("minimum", param.least);
        if (std::isfinite(param.most)) json.field("maximum", param.most);
        if (param.name == timeout_param) json.field("default", to_seconds(method.timeout));
    });
}

void describe(JsonWriter& json, const Method& method) {
    json.field("name", method.name).field("summary", method.summary);
    json.field("x-administrator", method.privilege == Method::Privilege::Administrator);
    json.key("params").objects(method.params, [&](const Param& param) { describe(json, method, param); });
    json.key("result").object(
        [&] { json.field("name", "result").field("summary", method.result).raw(R"("schema":{"type":"object"})"); });
}

}  // namespace

void add_discovery_method(MethodTable& table) {
    table.add({
        .name = "rpc.discover",
        .summary = "This table of methods, as an OpenRPC document.",
        .result = "`openrpc`, `info`, `methods`",
        .handler =
            [&](const CallPtr& call) {
                call->reply([&](JsonWriter& json) {
                    json.field("openrpc", "1.3.2");
                    json.key("info").object([&] { json.field("title", "tpud").field("version", version()); });
                    json.key("methods").objects(table.all(), [&](const Method& method) { describe(json, method); });
                });
            },
    });
}

}  // namespace tpud
