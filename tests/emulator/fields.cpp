#include "tests/emulator/fields.hpp"

#include <nlohmann/json.hpp>

namespace tpud::emulator {

std::string to_json_line(const Fields& fields) {
    using Json = nlohmann::ordered_json;
    Json object = Json::object();
    for (const auto& [name, value] : fields) {
        object[name] = std::visit([](const auto& content) { return Json(content); }, value);
    }
    return object.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace tpud::emulator
