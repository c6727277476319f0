#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "daemon/server/method.hpp"
#include "lib/base/enum_names.hpp"
#include "lib/rpc/json.hpp"

namespace tpud {

/// A call's parameters, checked against its method. A copy keeps the request alive, and may be read on any thread.
/// Each getter is for a parameter of that type in the table; one that is absent or null gives nothing.
class Params {
public:
    Params() = default;
    /// `given` is an object, an array in the table's order, or null, inside `request`. Throws `InvalidArgument`.
    Params(const Method& method, std::shared_ptr<const Json> request, const Json* given);

    const Json* find(std::string_view name) const;

    bool flag(std::string_view name) const;
    std::optional<std::int64_t> integer(std::string_view name) const;
    std::optional<double> number(std::string_view name) const;
    std::optional<std::string_view> text(std::string_view name) const;
    /// For `Device` and `DeviceList`. A device_id comes in decimal.
    std::vector<std::string> devices(std::string_view name) const;

    template <NamedEnum E>
    std::optional<E> choice(std::string_view name) const {
        return from_name<E>(text(name).value_or(""));
    }

private:
    const Method* method_ = nullptr;
    std::shared_ptr<const Json> request_;
    const Json* given_ = nullptr;
};

}  // namespace tpud
