#include "daemon/collectives/instance.hpp"

#include <algorithm>
#include <utility>

namespace tpud::collectives {
namespace {

const Member* at_seat(const std::vector<MemberPtr>& members, const Seat& seat) {
    const auto found = std::ranges::find(members, seat, &Member::seat);
    return found != members.end() ? found->get() : nullptr;
}

std::string claim_of(const Member& member) {
    return fmt::format("{} {} {}", to_string(member.seat), member.sends() ? "sends" : "expects",
                       to_string(member.spec));
}

}  // namespace

void mismatch(std::string message, std::string hint) {
    throw Error(Status::InvalidArgument, std::move(message), reason::mismatch, std::move(hint));
}

bool Instance::repeats(const Member& member) const {
    const Member* twin = at_seat(waiting_, member.seat);
    return (twin != nullptr && !twin->sends() && !member.sends()) || at_seat(early_, member.seat) != nullptr;
}

bool Instance::served(const Seat& seat) const { return arrived_.contains(seat) && at_seat(waiting_, seat) == nullptr; }

bool Instance::delivered() const {
    return std::ranges::any_of(arrived_, [this](const Seat& seat) { return served(seat); });
}

void Instance::add(const MemberPtr& member) {
    if (served(member->seat)) {
        early_.push_back(member);
        return;
    }
    waiting_.push_back(member);
    check(*member);
    arrived_.insert(member->seat);
    if (member->sends()) sender_ = member;
    if (!sender_ && arrived_.size() == size_) mismatch("every member receives, and none sends");
}

void Instance::check(const Member& member) const {
    if (arrived_.contains(member.seat)) {
        mismatch(fmt::format("{} takes part twice", to_string(member.seat)),
                 "give each member a device or a slot of its own, and each broadcast in flight its own instance_key");
    }
    if (member.sends() && sender_) {
        mismatch(fmt::format("both {} and {} send", to_string(sender_->seat), to_string(member.seat)));
    }
    if (const Member& first = *waiting_.front(); member.spec != first.spec) {
        mismatch(fmt::format("{}, but {}", claim_of(first), claim_of(member)));
    }
    if (earlier_ && member.spec != *earlier_) {
        mismatch(fmt::format("{}, but this key has carried {}", claim_of(member), to_string(*earlier_)),
                 "use another instance_key, or call collective.release first");
    }
}

std::vector<MemberPtr> Instance::take_ready() {
    if (!sender_ || !sender_->data) return {};
    if (arrived_.size() == size_) return std::exchange(waiting_, {});
    if (!earlier_) return {};
    std::erase(waiting_, sender_);
    return std::exchange(waiting_, {sender_});
}

std::vector<MemberPtr> Instance::take_all() {
    std::ranges::move(std::exchange(early_, {}), std::back_inserter(waiting_));
    return std::exchange(waiting_, {});
}

}  // namespace tpud::collectives
