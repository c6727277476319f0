#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "lib/base/time.hpp"

namespace tpud {

class Call;
using CallPtr = std::shared_ptr<Call>;

struct Param {
    /// `Device` is a name, a device_name or a device_id. `DeviceList` is a list of them that is not empty.
    enum class Type { Boolean, Integer, Number, String, Object, Array, Device, DeviceList };
    enum class Need { Optional, Required };

    std::string_view name;
    Type type;
    Need need;
    std::string_view summary;
    /// For a string: all that it may be, if there are any.
    std::span<const std::string_view> choices;
    /// For a number or an integer.
    double least = -std::numeric_limits<double>::infinity();
    double most = std::numeric_limits<double>::infinity();
};

/// One row of the method table, from which come validation, `rpc.discover` and the reference in the docs.
struct Method {
    enum class Privilege { Anyone, Administrator };

    std::string_view name;
    std::string_view summary;
    Privilege privilege = Privilege::Anyone;
    std::vector<Param> params;
    /// The members of the result, for the reference.
    std::string_view result;
    /// Set for a method that can wait. It then also takes `timeout_seconds`, and this is the default.
    Duration timeout = 0s;
    /// Runs on the loop, once the privilege and the parameters have been checked. It answers the call, now or
    /// later, or throws.
    std::function<void(const CallPtr&)> handler;
};

class MethodTable {
public:
    void add(Method method);

    /// Null if there is none. Valid until the next add().
    const Method* find(std::string_view name) const;
    const std::vector<Method>& all() const { return methods_; }

private:
    std::vector<Method> methods_;
};

inline constexpr std::string_view timeout_param = "timeout_seconds";
inline constexpr double longest_timeout_seconds = 365 * 24 * 3600;

}  // namespace tpud
