#pragma once

#include <deque>
#include <functional>

#include "hal/types.hpp"
#include "lib/base/time.hpp"
#include "lib/rpc/json_writer.hpp"

namespace tpud {

/// A device as it was when something happened to it.
struct DeviceMoment {
    std::string name;
    hal::State state;
    std::optional<double> celsius;
    std::optional<hal::Clock> clock;
    std::optional<double> load;
};

struct Event {
    /// One of our own words, such as "fault".
    std::string_view type;
    hal::Health severity = hal::Health::Ok;
    std::string reason;
    std::string message;
    std::optional<DeviceMoment> device;
    /// These two are filled in by the log.
    std::uint64_t sequence = 0;
    WallTime time;
};

/// Writes an event's members into the open object.
void describe(JsonWriter& json, const Event& event);

/// The latest events, for clients, which may also listen for new ones. Bound to the loop's thread.
class EventLog {
public:
    static constexpr std::size_t capacity = 1000;

    /// Remembers the event, and writes it to the daemon's log as well.
    void record(Event event);
    void remember(Event event);

    /// Oldest first.
    const std::deque<Event>& recent() const { return events_; }
    void listen(std::function<void(const Event&)> listener) { listeners_.push_back(std::move(listener)); }

private:
    std::deque<Event> events_;
    std::uint64_t count_ = 0;
    std::vector<std::function<void(const Event&)>> listeners_;
};

}  // namespace tpud
