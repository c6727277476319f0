#include "daemon/server/params.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "lib/base/error.hpp"
#include "lib/base/text.hpp"

namespace tpud {
namespace {

constexpr std::size_t most_devices_named = 1024;

bool is_device(const Json& value) { return value.is_string() || value.is_number_integer(); }

bool is_int64(const Json& value) {
    return value.is_number_integer() && (!value.is_number_unsigned() || value.get<std::int64_t>() >= 0);
}

/// What the value should have been, or nothing if it is that.
std::string_view mismatch(Param::Type type, const Json& value) {
    switch (type) {
    case Param::Type::Boolean: return value.is_boolean() ? "" : "true or false";
    case Param::Type::Integer: return is_int64(value) ? "" : "a whole number";
    case Param::Type::Number: return value.is_number() ? "" : "a number";
    case Param::Type::String: return value.is_string() ? "" : "a string";
    case Param::Type::Object: return value.is_object() ? "" : "an object";
    case Param::Type::Array: return value.is_array() ? "" : "a list";
    case Param::Type::Device: return is_device(value) ? "" : "a device's name or id";
    case Param::Type::DeviceList:
        // An empty list is refused, not taken for "all": a script whose filter matched nothing must stop nothing.
        return value.is_array() && !value.empty() && value.size() <= most_devices_named &&
                       std::all_of(value.begin(), value.end(), is_device)
                   ? ""
                   : "a list of 1 to 1024 device names or ids";
    }
    return "";
}

void check(const Param& param, const Json* value) {
    if (value == nullptr) {
        if (param.need == Param::Need::Required)
            fail(Status::InvalidArgument, "the parameter '{}' is missing", param.name);
        return;
    }
    if (const std::string_view wanted = mismatch(param.type, *value); !wanted.empty()) {
        fail(Status::InvalidArgument, "the parameter '{}' must be {}", param.name, wanted);
    }
    if (value->is_number() && (value->get<double>() < param.least || value->get<double>() > param.most)) {
        fail(Status::InvalidArgument, "the parameter '{}' must be from {} to {}, not {}", param.name, param.least,
             param.most, value->get<double>());
    }
    if (param.choices.empty()) return;
    const auto& text = value->get_ref<const std::string&>();
    if (std::ranges::count(param.choices, text) == 0) {
        fail(Status::InvalidArgument, "the parameter '{}' must be one of {}, not {}", param.name, join(param.choices),
             quote(text));
    }
}

void refuse_unknown(const Method& method, const Json& given) {
    const auto takes = [&] {
        std::vector<std::string_view> known(method.params.size());
        std::ranges::transform(method.params, known.begin(), &Param::name);
        return known.empty() ? "none" : join(known);
    };
    if (given.is_array()) {
        if (given.size() > method.params.size())
            fail(Status::InvalidArgument, "too many parameters; it takes {}", takes());
        return;
    }
    for (const auto& [name, value] : given.get_ref<const Json::object_t&>()) {
        if (std::ranges::count(method.params, name, &Param::name) == 0) {
            fail(Status::InvalidArgument, "unknown parameter {}; it takes {}", quote(name), takes());
        }
    }
}

template <typename T>
std::optional<T> get(const Json* value) {
    return value != nullptr ? std::optional(value->get<T>()) : std::nullopt;
}

}  // namespace

Params::Params(const Method& method, std::shared_ptr<const Json> request, const Json* given)
    : method_(&method), request_(std::move(request)), given_(given) {
    if (given != nullptr) refuse_unknown(method, *given);
    for (const Param& param : method.params) check(param, find(param.name));
}

const Json* Params::find(std::string_view name) const {
    if (given_ == nullptr) return nullptr;
    const Json* value = nullptr;
    if (given_->is_array()) {
        const auto place =
            static_cast<std::size_t>(std::ranges::find(method_->params, name, &Param::name) - method_->params.begin());
        if (place < given_->size()) value = &(*given_)[place];
    } else if (const auto member = given_->find(name); member != given_->end()) {
        value = &*member;
    }
    return value != nullptr && !value->is_null() ? value : nullptr;
}

bool Params::flag(std::string_view name) const { return get<bool>(find(name)).value_or(false); }

std::optional<std::int64_t> Params::integer(std::string_view name) const { return get<std::int64_t>(find(name)); }

std::optional<double> Params::number(std::string_view name) const { return get<double>(find(name)); }

std::optional<std::string_view> Params::text(std::string_view name) const {
    const Json* value = find(name);
    if (value == nullptr) return std::nullopt;
    return value->get_ref<const std::string&>();
}

std::vector<std::string> Params::devices(std::string_view name) const {
    std::vector<std::string> devices;
    if (const Json* value = find(name)) {
        // To the library, a lone value is a list of one.
        for (const Json& device : *value) {
            devices.push_back(device.is_string() ? device.get<std::string>()
                                                 : std::to_string(device.get<std::int64_t>()));
        }
    }
    return devices;
}

}  // namespace tpud
