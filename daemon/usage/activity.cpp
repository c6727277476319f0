#include "daemon/usage/activity.hpp"

namespace tpud {
namespace {

constexpr std::size_t most_recent_models = 8;

std::int64_t second_of(Instant when) { return when.time_since_epoch() / 1s; }

Instant last_use(const std::pair<const std::string, Activity::ModelUse>& model) { return model.second.last; }

}  // namespace

Work& Work::operator+=(const Work& more) {
    inferences += more.inferences;
    time += more.time;
    return *this;
}

void Activity::record(const Attempt& attempt, Instant when) {
    const hal::JobReport& report = attempt.report;
    add(second_of(when), {report.failure ? 0U : 1U, report.execution + report.upload.value_or(0s)});
    devices_[attempt.device.names.name] = when;
    note_model(attempt.run.loaded->handle, attempt.run.loaded->name, when);
}

void Activity::merge(const Activity& other) {
    for (const Slot& slot : other.slots_) add(slot.second, slot.work);
    for (const auto& [name, last] : other.devices_) devices_[name] = std::max(devices_[name], last);
    for (const auto& [handle, use] : other.models_) note_model(handle, use.name, use.last);
}

void Activity::add(std::int64_t second, const Work& work) {
    Slot& slot = slots_.at(static_cast<std::size_t>(second) % slots_.size());
    if (slot.second < second) slot = {second, {}};
    if (slot.second == second) slot.work += work;
}

void Activity::note_model(const std::string& handle, const std::optional<std::string>& name, Instant when) {
    ModelUse& use = models_[handle];
    use.name = name;
    use.last = std::max(use.last, when);
    if (models_.size() > most_recent_models) models_.erase(std::ranges::min_element(models_, {}, last_use));
}

Work Activity::recent(Instant when) const {
    Work total;
    for (const Slot& slot : slots_) {
        if (slot.second >= second_of(when - window)) total += slot.work;
    }
    return total;
}

Duration Activity::span(Instant when) { return window + when.time_since_epoch() % 1s; }

std::vector<std::string> Activity::recent_devices(Instant when) const {
    std::vector<std::string> devices;
    for (const auto& [name, last] : devices_) {
        if (last >= when - span(when)) devices.push_back(name);
    }
    return devices;
}

std::map<std::string, Activity::ModelUse> Activity::recent_models(Instant when) const {
    if (models_.empty()) return {};
    const Instant oldest = std::min(when - span(when), last_use(*std::ranges::max_element(models_, {}, last_use)));
    std::map<std::string, ModelUse> models = models_;
    std::erase_if(models, [&](const auto& model) { return last_use(model) < oldest; });
    return models;
}

}  // namespace tpud
