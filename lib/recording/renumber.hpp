#pragma once

#include <functional>

#include "lib/recording/debug_event.hpp"

/// Reading and changing serialised DebugEvents, whoever wrote them. A malformed one throws `InvalidArgument`.
namespace tpud::recording {

struct EventFacts {
    /// In seconds since 1970.
    double wall_time = 0;
    /// If the event declares one.
    std::optional<Device> device;
};

EventFacts facts_of(std::string_view debug_event);

struct Renumbering {
    std::function<std::int32_t(std::int32_t)> device_id;
    std::function<std::string(const std::string&)> device_name;
    std::function<std::int64_t(std::int64_t)> tensor_id;
};

/// An execution or a trace with its references changed, and all else as it was. Other events are only copied.
std::string renumber(std::string_view debug_event, const Renumbering& renumbering);

}  // namespace tpud::recording
