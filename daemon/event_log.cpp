#include "daemon/event_log.hpp"

#include "lib/runtime/log.hpp"

namespace tpud {
namespace {

log::Level level_of(const Event& event) {
    if (event.severity == hal::Health::Fail) return log::Level::Error;
    if (event.severity == hal::Health::Warn) return log::Level::Warning;
    const bool passing = event.device && (event.device->state == hal::State::Initializing ||
                                          event.device->state == hal::State::Stopping);
    return passing && event.type == "state" ? log::Level::Debug : log::Level::Info;
}

}  // namespace

void describe(JsonWriter& json, const Event& event) {
    json.field("sequence", event.sequence).field("time", to_rfc3339(event.time));
    json.field("type", event.type).field("severity", event.severity).field("message", event.message);
    json.field("reason", event.reason.empty() ? std::nullopt : std::optional(event.reason));
    if (!event.device) {
        json.field("device", nullptr);
        return;
    }
    json.field("device", event.device->name).field("state", event.device->state);
    json.field("temperature_celsius", event.device->celsius);
    json.field("clock", event.device->clock).field("load", event.device->load);
}

void EventLog::record(Event event) {
    log::at(level_of(event), "{}{}", event.device ? event.device->name + ": " : "", event.message);
    remember(std::move(event));
}

void EventLog::remember(Event event) {
    event.sequence = ++count_;
    event.time = wall_now();
    if (events_.size() == capacity) events_.pop_front();
    events_.push_back(std::move(event));
    for (const auto& listener : listeners_) listener(events_.back());
}

}  // namespace tpud
