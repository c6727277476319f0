#include "daemon/server/method.hpp"

#include <algorithm>

namespace tpud {

void MethodTable::add(Method method) {
    if (method.timeout > 0s && std::ranges::count(method.params, timeout_param, &Param::name) == 0) {
        method.params.push_back({.name = timeout_param,
                                 .type = Param::Type::Number,
                                 .need = Param::Need::Optional,
                                 .summary = "How long to wait for the answer; 0 is without limit",
                                 .least = 0,
                                 .most = longest_timeout_seconds});
    }
    methods_.push_back(std::move(method));
}

const Method* MethodTable::find(std::string_view name) const {
    const auto found = std::ranges::find(methods_, name, &Method::name);
    return found != methods_.end() ? &*found : nullptr;
}

}  // namespace tpud
