#include "daemon/collectives/groups.hpp"

#include <algorithm>

#include "daemon/server/server.hpp"

namespace tpud::collectives {

Groups::Groups(const HandleContext& context, Inventory& inventory, SharedMemory& shared)
    : loop_(context.loop),
      shared_(shared),
      most_per_user_(context.limits.groups),
      lifetime_(from_seconds(context.limits.handle_expiry_seconds)),
      expiry_(loop_, [this] { expire(); }),
      copier_(loop_) {
    context.server.on_departure([this](const Peer& peer) {
        const auto groups = users_.find(peer.user);
        if (groups == users_.end()) return;
        for (auto& [key, group] : groups->second) group.client_left(peer.id);
    });
    inventory.on_state([this](KnownDevice& device) {
        for (auto& [user, groups] : users_) {
            for (auto& [key, group] : groups) group.device_changed(device);
        }
    });
}

void Groups::join(const MemberPtr& member) { find_or_add(member->user, member->group).join(member); }

void Groups::send(const MemberPtr& sender, const Tensor& input) {
    // It joins before the copy, so that a mismatch or a timeout need not wait for that.
    join(sender);
    const auto supply = [this, sender](const Tensor& data) {
        sender->data = data;
        if (Group* group = find(sender->user, sender->group)) group->supplied(sender);
    };
    if (shared_.in_pool(sender->user, input)) {
        supply(input);
        return;
    }
    try {
        const memory::BlankTensor copy = shared_.allocate(sender->user, input.spec);
        copier_.copy(input.bytes, copy.bytes, std::make_shared<std::pair<Tensor, Tensor>>(input, copy.tensor),
                     [supply, data = copy.tensor] { supply(data); });
    } catch (const Error& error) {
        find(sender->user, sender->group)->withdraw(sender, error);
    }
}

Group* Groups::find(UserId user, GroupKey key) {
    const auto groups = users_.find(user);
    if (groups == users_.end()) return nullptr;
    const auto group = groups->second.find(key);
    return group != groups->second.end() ? &group->second : nullptr;
}

Group& Groups::find_or_add(UserId user, GroupKey key) {
    if (Group* group = find(user, key)) return *group;

    std::map<GroupKey, Group>& groups = users_[user];
    if (groups.size() >= most_per_user_) {
        const auto oldest = std::ranges::min_element(
            groups, {}, [](const auto& each) { return std::pair(each.second.busy(), each.second.last_used()); });
        if (oldest->second.busy()) {
            fail(Status::ResourceExhausted, "this user has broadcasts under way in {} groups, the limit (max-groups)",
                 groups.size());
        }
        groups.erase(oldest);
    }
    if (!expiry_.active()) expiry_.start(lifetime_);
    return groups.try_emplace(key, loop_, key).first->second;
}

bool Groups::release(UserId user, GroupKey key) {
    Group* group = find(user, key);
    if (group == nullptr) return false;
    group->fail_all({Status::Cancelled, "the group was released", reason::released});
    users_.at(user).erase(key);
    return true;
}

void Groups::describe(UserId user, JsonWriter& json) const {
    const auto groups = users_.find(user);
    if (groups == users_.end()) return;
    for (const auto& each : groups->second) json.object([&] { each.second.describe(json); });
}

void Groups::expire() {
    const Instant used_before = now() - lifetime_;
    for (auto& [user, groups] : users_) {
        std::erase_if(groups,
                      [&](const auto& each) { return !each.second.busy() && each.second.last_used() < used_before; });
    }
    std::erase_if(users_, [](const auto& each) { return each.second.empty(); });
    if (!users_.empty()) expiry_.start(lifetime_ / 2);
}

}  // namespace tpud::collectives
