#include "daemon/scheduler/placement.hpp"

namespace tpud {
namespace {

/// A stint lasts this many uploads, its own included, so at most a quarter of the time goes on changing models.
constexpr int uploads_per_stint = 4;
/// However much its client has had, a model is not passed over for longer than this and a stint.
constexpr Duration longest_neglect = 60ms;
/// A device that has been idle this long is not keeping its parameters for anybody.
constexpr Duration deserted_after = 100ms;
/// How far into a lane to look for a run that suits a device.
constexpr std::size_t lookahead = 32;

Duration upload_time(const KnownDevice& device, const Run& run) {
    return hal::expected_upload(run.model(), device.status().sighting->link);
}

bool is_warm(const KnownDevice& device, const Run& run) {
    return device.device->parameters().holds(run.model(), run.peer.user);
}

bool evicts(const KnownDevice& device, const Run& run) {
    return device.device->parameters().would_evict(run.model(), run.peer.user);
}

}  // namespace

void Placement::Candidate::offer(const Candidate& other) {
    const auto rank = [](const Candidate& each) {
        return std::tuple(each.neglected_since, each.lane->served, each.lane->last_started);
    };
    if (lane == nullptr || rank(other) < rank(*this)) *this = other;
}

Instant Placement::neglected_since(const Run& run) const {
    // Runs of its model on other devices are no comfort to a run that cannot go there.
    const Instant since = run.devices.empty() ? std::max(run.submitted, conduct_.last_run(run)) : run.submitted;
    return now() - since > longest_neglect ? since : Instant::max();
}

Placement::Choice Placement::choose(const KnownDevice& device) const {
    const auto [staying, changing, ask_again] = survey(device);
    if (!changing) return {staying.run, ask_again};

    const Stint stint = stint_of(device);
    const Duration upload = std::max(stint.upload, upload_time(device, *changing.run));
    const Duration stint_length = uploads_per_stint * upload;
    const Instant stint_ends = stint.began + stint_length;
    const bool stint_over = now() >= stint_ends;

    if (staying) {
        const Duration lead = staying.lane->served - changing.lane->served;
        const bool neglected = changing.neglected_since != Instant::max();
        const bool change = stint_over ? lead > 0s || neglected : lead > stint_length;
        return {change ? changing.run : staying.run};
    }
    if (stint_over) return {changing.run};
    if (device.device->jobs() > 0) return {nullptr, stint_ends};

    // A client with one request in flight asks again within moments. Idling for those is cheaper than two uploads.
    const Duration linger = upload / 4;
    const bool expected_back = stint.think_time < linger && now() < stint.last_finished + linger;
    return expected_back ? Choice{nullptr, stint.last_finished + linger} : Choice{changing.run};
}

Placement::Survey Placement::survey(const KnownDevice& device) const {
    Survey found;
    for (const Lane* lane : queue_.busy_lanes()) {
        std::size_t considered = 0;
        for (const RunPtr& run : lane->waiting) {
            if (!run->may_use(device)) continue;
            if (++considered > lookahead) break;
            if (!conduct_.permits(*run, device)) {
                found.ask_again = std::min(found.ask_again, conduct_.next_release(*run));
                continue;
            }
            if (is_warm(device, *run)) {
                found.staying.offer({lane, run});
                break;
            }
            if (const Instant free = stops_waiting_for_others(device, *run); now() < free) {
                found.ask_again = std::min(found.ask_again, free);
            } else if (evicts(device, *run)) {
                found.changing.offer({lane, run, neglected_since(*run)});
            } else {
                found.staying.offer({lane, run});
                break;
            }
        }
    }
    return found;
}

/// From when a run that would need an upload here is better off with that than with waiting for another device.
Instant Placement::stops_waiting_for_others(const KnownDevice& device, const Run& run) const {
    const auto is_alternative = [&](const DevicePtr& other) {
        return other->status().state == hal::State::Ready && run.may_use(*other) && is_warm(*other, run) &&
               conduct_.permits(run, *other);
    };
    if (std::ranges::none_of(inventory_.all(), is_alternative)) return {};

    // One with no jobs would have taken the run already, if it were not reading its temperature.
    const auto is_about_to_ask = [&](const DevicePtr& other) {
        return other->device->jobs() == 0 && is_alternative(other);
    };
    if (std::ranges::any_of(inventory_.all(), is_about_to_ask)) return run.submitted + deserted_after;

    const Stint stint = stint_of(device);
    const bool spare = !evicts(device, run) || now() - stint.last_finished > deserted_after;
    if (spare && device.device->jobs() == 0) return {};
    return run.submitted + uploads_per_stint * std::max(stint.upload, upload_time(device, run));
}

int Placement::upheaval(const KnownDevice& device, const Run& run) {
    return is_warm(device, run) ? 0 : evicts(device, run) ? 2 : 1;
}

void Placement::starting(const KnownDevice& device, const Run& run) {
    if (is_warm(device, run)) return;
    Stint& stint = stints_[device.names.id];
    stint.began = now();
    stint.upload = upload_time(device, run);
}

void Placement::finished(const KnownDevice& device, const Lane& lane) {
    Stint& stint = stints_[device.names.id];
    stint.last_finished = now();
    stint.think_time = lane.connected ? lane.think_time : Duration::max();
}

Placement::Stint Placement::stint_of(const KnownDevice& device) const {
    const auto found = stints_.find(device.names.id);
    return found != stints_.end() ? found->second : Stint{};
}

}  // namespace tpud
