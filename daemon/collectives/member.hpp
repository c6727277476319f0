#pragma once

#include "daemon/inventory/inventory.hpp"
#include "daemon/server/peer.hpp"
#include "lib/tensor/tensor.hpp"

namespace tpud::collectives {

enum class GroupKey : std::int32_t {};
enum class InstanceKey : std::int32_t {};

/// A place in a group. Slots let several processes on one device be members.
struct Seat {
    DevicePtr device;
    int slot = 0;

    auto operator<=>(const Seat&) const = default;
};

inline std::string to_string(const Seat& seat) {
    const std::string& name = seat.device->names.name;
    return seat.slot == 0 ? name : fmt::format("{} slot {}", name, seat.slot);
}

/// One call's part in one broadcast.
struct Member {
    enum class Role { Sender, Receiver };

    Role role;
    UserId user;
    ClientId client;
    GroupKey group;
    InstanceKey instance;
    std::size_t group_size;
    Seat seat;
    TensorSpec spec;

    /// One of these is called, once. Neither may call back into the group.
    std::function<void(const Tensor&)> on_data;
    std::function<void(const Error&)> on_failure;

    /// A sender's tensor, from the moment that no client can change it.
    std::optional<Tensor> data;
    /// Its connection has been through a broadcast of this group, and so expects the others' to stay open as well.
    bool regular = false;

    bool sends() const { return role == Role::Sender; }
};

using MemberPtr = std::shared_ptr<Member>;

/// The `reason` of each way in which a broadcast fails.
namespace reason {
inline constexpr const char* mismatch = "mismatch";
inline constexpr const char* timed_out = "member_timed_out";
inline constexpr const char* left = "member_left";
inline constexpr const char* device = "device_not_ready";
inline constexpr const char* released = "group_released";
}  // namespace reason

}  // namespace tpud::collectives
