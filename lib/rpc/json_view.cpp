#include "lib/rpc/json_view.hpp"

#include <nlohmann/json.hpp>

#include "lib/base/error.hpp"

namespace tpud {
namespace {

const Json& expect(const JsonView& view, bool as_expected, std::string_view wanted) {
    if (!as_expected) fail(Status::Internal, "expected {} in the reply, but found {}", wanted, view.json().type_name());
    return view.json();
}

}  // namespace

JsonView JsonView::parse(std::string_view text) { return JsonView(std::make_shared<const Json>(parse_json(text))); }

JsonView JsonView::operator[](std::string_view key) const {
    const auto member = json().find(key);
    return member != json().end() ? inside(*member) : JsonView();
}

std::vector<JsonView> JsonView::items() const {
    std::vector<JsonView> items;
    items.reserve(json().size());
    for (const Json& item : expect(*this, json().is_array() || json().is_null(), "a list"))
        items.push_back(inside(item));
    return items;
}

std::vector<std::string> JsonView::keys() const {
    std::vector<std::string> keys;
    for (const auto& member : expect(*this, json().is_object(), "an object").get_ref<const Json::object_t&>()) {
        keys.push_back(member.first);
    }
    return keys;
}

JsonView::operator bool() const { return !json().is_null(); }

bool JsonView::flag() const { return expect(*this, json().is_boolean(), "true or false").get<bool>(); }

std::int64_t JsonView::integer() const {
    return expect(*this, json().is_number_integer(), "an integer").get<std::int64_t>();
}

double JsonView::number() const { return expect(*this, json().is_number(), "a number").get<double>(); }

const std::string& JsonView::text() const {
    return expect(*this, json().is_string(), "a string").get_ref<const std::string&>();
}

const Json& JsonView::json() const {
    static const Json null;
    return value_ ? *value_ : null;
}

std::string JsonView::dump() const { return json().dump(); }

}  // namespace tpud
