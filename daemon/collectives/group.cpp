#include "daemon/collectives/group.hpp"

#include <algorithm>

#include "lib/base/text.hpp"

namespace tpud::collectives {
namespace {

/// A reset is no reason to fail: a broadcast never touches the device.
bool usable(const KnownDevice& device) {
    const hal::State state = device.status().state;
    return state == hal::State::Ready || state == hal::State::Initializing || state == hal::State::Recovering;
}

Error unusable(Status status, const KnownDevice& device) {
    return {status, fmt::format("{} is {}", device.names.name, name_of(device.status().state)), reason::device,
            fmt::format("start it: tpuctl initialize {}", device.names.name)};
}

std::vector<std::string> names_of_seats(const auto& seats, const auto& wanted) {
    std::vector<std::string> names;
    for (const auto& [seat, occupant] : seats) {
        if (wanted(seat)) names.push_back(to_string(seat));
    }
    std::ranges::sort(names);
    return names;
}

bool any_seat(const Seat& /*seat*/) { return true; }

}  // namespace

void Group::join(const MemberPtr& member) {
    const InstanceKey key = member->instance;
    last_used_ = now();
    if (!usable(*member->seat.device)) {
        if (instances_.contains(key)) fail(key, unusable(Status::Unavailable, *member->seat.device), {member->seat});
        member->on_failure(about(key, unusable(Status::FailedPrecondition, *member->seat.device)));
        return;
    }
    if (const Failure missed = history_.take_failure(*member)) {
        tell(*member, *missed);
        return;
    }
    if (!formed_ && !busy()) {
        size_ = member->group_size;
        seats_.clear();
    }

    Instance& instance = instances_.try_emplace(key, size_, history_.spec_of(key)).first->second;
    if (instance.repeats(*member)) {
        member->on_failure(about(key, {Status::InvalidArgument, to_string(member->seat) + " is waiting for it already",
                                       reason::mismatch, "give each member a device or a slot of its own"}));
        return;
    }
    try {
        instance.add(member);
        admit(*member);
    } catch (const Error& error) {
        fail(key, error);
        return;
    }
    advance(key);
}

void Group::admit(Member& member) {
    constexpr const char* start_afresh = "use another group_key, or call collective.release first";
    if (member.group_size != size_) {
        mismatch(fmt::format("{} gives a group_size of {}, but the group's is {}", to_string(member.seat),
                             member.group_size, size_),
                 start_afresh);
    }
    if (turns_away(member.seat)) {
        mismatch(fmt::format("{} is not in the group, which is {}", to_string(member.seat),
                             tpud::join(names_of_seats(seats_, any_seat))),
                 start_afresh);
    }
    Occupant& occupant = seats_[member.seat];
    if (occupant.client != member.client) occupant = {member.client};
    member.regular = occupant.regular;

    for (const auto& [seat, other] : seats_) {
        if (!usable(*seat.device)) throw unusable(Status::Unavailable, *seat.device);
    }
}

void Group::supplied(const MemberPtr& sender) {
    if (instances_.contains(sender->instance)) advance(sender->instance);
}

void Group::advance(InstanceKey key) {
    Instance& instance = instances_.at(key);
    for (const MemberPtr& member : instance.take_ready()) {
        Occupant& occupant = seats_.at(member->seat);
        if (occupant.client == member->client) occupant.regular = true;
        member->on_data(*instance.sender()->data);
    }
    if (!instance.finished()) {
        watch_for_absentees(key, instance);
        return;
    }
    formed_ = true;
    history_.succeeded(key, instance.sender()->spec);
    const std::vector<MemberPtr> early = instance.take_all();
    instances_.erase(key);
    for (const MemberPtr& member : early) join(member);
}

void Group::withdraw(const MemberPtr& member, const Error& why) {
    const auto instance = instances_.find(member->instance);
    if (instance == instances_.end()) return;
    if (instance->second.drop_early(member)) {
        member->on_failure(about(member->instance, why));
    } else if (std::ranges::count(instance->second.waiting(), member) > 0) {
        fail(member->instance, why);
    }
}

void Group::fail(InstanceKey key, const Error& why, std::set<Seat> told) {
    const Error error = about(key, why);
    const auto failed = instances_.extract(key);
    told.insert(failed.mapped().arrived().begin(), failed.mapped().arrived().end());
    const bool delivered = failed.mapped().delivered();
    std::size_t members = size_;
    for (const MemberPtr& member : failed.mapped().take_all()) {
        told.insert(member->seat);
        members = std::max(members, member->group_size);
        tell(*member, error);
    }
    for (const auto& [seat, occupant] : seats_) {
        // Whoever takes the place of a member that is known to have left has missed nothing.
        const bool vacant = occupant.left_at && why.reason() == reason::left;
        if (delivered && !vacant && !told.contains(seat)) history_.missed(key, error, seat, occupant.client);
    }
    // A stranger who has been told is no stand-in for a member who has yet to come.
    const auto is_stranger = [this](const Seat& seat) { return turns_away(seat); };
    members = std::max(members, size_ + static_cast<std::size_t>(std::ranges::count_if(told, is_stranger)));
    history_.failed(key, error, std::move(told), members);
    last_used_ = now();
}

void Group::tell(const Member& member, const Error& error) {
    // One who knows that a member has left, and calls again, means to wait for its return.
    const auto seat = seats_.find(member.seat);
    if (seat != seats_.end() && error.reason() == reason::left) seat->second.regular = false;
    member.on_failure(error);
}

void Group::fail_all(const Error& why) {
    while (busy()) fail(instances_.begin()->first, why);
}

void Group::device_changed(const KnownDevice& device) {
    if (std::ranges::none_of(seats_, [&](const auto& each) { return each.first.device.get() == &device; })) return;
    if (usable(device)) {
        history_.forget_failures(reason::device);
    } else {
        fail_all(unusable(Status::Unavailable, device));
    }
}

void Group::client_left(ClientId client) {
    bool was_member = false;
    bool anyone_stays = false;
    for (auto& [seat, occupant] : seats_) {
        if (occupant.client == client) occupant.left_at = now();
        was_member |= occupant.client == client;
        anyone_stays |= !occupant.left_at;
    }
    if (!was_member) return;
    // The whole application has gone, and its next start should not inherit the failure.
    if (!anyone_stays) history_.forget_failures(reason::left);
    for (auto& [key, instance] : instances_) watch_for_absentees(key, instance);
}

/// Callers that connect for each call hang up all the time, so only a regular takes that for a bad sign.
const Seat* Group::longest_absentee(const Instance& instance) const {
    const Seat* absentee = nullptr;
    Instant since = Instant::max();
    for (const auto& [seat, occupant] : seats_) {
        if (!occupant.left_at || *occupant.left_at >= since || instance.arrived().contains(seat)) continue;
        absentee = &seat;
        since = *occupant.left_at;
    }
    return std::ranges::any_of(instance.waiting(), &Member::regular) ? absentee : nullptr;
}

void Group::watch_for_absentees(InstanceKey key, Instance& instance) {
    if (instance.grace || longest_absentee(instance) == nullptr) return;
    instance.grace.emplace(loop_, [this, key] { end_grace(key); }).start(grace_period);
}

void Group::end_grace(InstanceKey key) {
    Instance& instance = instances_.at(key);
    const Seat* absentee = longest_absentee(instance);
    if (absentee == nullptr) {
        instance.grace.reset();
    } else if (const Duration rest = *seats_.at(*absentee).left_at + grace_period - now(); rest > 0s) {
        instance.grace->start(rest);
    } else {
        fail(key, {Status::Unavailable, fmt::format("the member on {} has disconnected", to_string(*absentee)),
                   reason::left, "call again to wait for its return"});
    }
}

std::string Group::explain_wait(InstanceKey key) const {
    const auto found = instances_.find(key);
    if (found == instances_.end()) return "it has ended";
    const std::set<Seat>& arrived = found->second.arrived();
    const auto missing = names_of_seats(seats_, [&](const Seat& seat) { return !arrived.contains(seat); });
    return fmt::format("{} of {} came{}{}", arrived.size(), counted(size_, "member"),
                       found->second.sender() ? "" : ", and no sender",
                       missing.empty() ? "" : "; missing: " + tpud::join(missing));
}

void Group::describe(JsonWriter& json) const {
    json.field("group_key", static_cast<std::int32_t>(key_)).field("group_size", size_);
    json.field("members", names_of_seats(seats_, any_seat));
    json.key("instances").objects(instances_, [&](const auto& each) {
        const std::set<Seat>& arrived = each.second.arrived();
        json.field("instance_key", static_cast<std::int32_t>(each.first));
        json.field("arrived", names_of_seats(seats_, [&](const Seat& seat) { return arrived.contains(seat); }));
    });
}

Error Group::about(InstanceKey key, const Error& error) const {
    return error.within(
        fmt::format("instance {} of group {}", static_cast<std::int32_t>(key), static_cast<std::int32_t>(key_)));
}

}  // namespace tpud::collectives
