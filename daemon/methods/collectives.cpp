#include "daemon/collectives/groups.hpp"
#include "daemon/memory/tensor_exchange.hpp"
#include "daemon/methods/methods.hpp"
#include "lib/tensor/json_decode.hpp"

namespace tpud {
namespace {

using collectives::Group;
using collectives::GroupKey;
using collectives::Groups;
using collectives::InstanceKey;
using collectives::Member;
using collectives::MemberPtr;
using Type = Param::Type;
using Need = Param::Need;

constexpr double most_members = 1024;
constexpr Duration usual_timeout = 60s;
/// TensorFlow's. There is only one way to move the data here, so they all mean the same.
constexpr auto hints = names("auto", "ring", "nccl", "");

constexpr Param key_param(std::string_view name, std::string_view summary) {
    return {name, Type::Integer, Need::Required, summary, {}, -0x1p31, 0x1p31 - 1};
}

constexpr Param group_key_param = key_param("group_key", "Names the group, among this user's");

std::vector<Param> member_params(std::initializer_list<Param> own) {
    std::vector<Param> params{
        {"device", Type::Device, Need::Required, "This member's device, which must be in use by tpud"},
        {"group_size", Type::Integer, Need::Required, "The members, counting the sender", {}, 1, most_members},
        group_key_param,
        key_param("instance_key", "Names the broadcast, within its group"),
    };
    params.insert(params.end(), own);
    params.insert(params.end(), {{"communication_hint", Type::String, Need::Optional, "Has no effect", hints},
                                 {"slot",
                                  Type::Integer,
                                  Need::Optional,
                                  "Tells members on one device apart; 0 if left out",
                                  {},
                                  0,
                                  most_members - 1},
                                 encoding_param,
                                 {.name = timeout_param,
                                  .type = Type::Number,
                                  .need = Need::Optional,
                                  .summary = "How long to wait for the others; 0 or less is without limit",
                                  .least = -longest_timeout_seconds,
                                  .most = longest_timeout_seconds}});
    return params;
}

/// Turns calls into members of groups.
class Broadcasts {
public:
    Broadcasts(Groups& groups, const Inventory& inventory, TensorExchange& tensors)
        : groups_(groups), inventory_(inventory), tensors_(tensors) {}

    void send(const CallPtr& call) const {
        const MemberPtr sender = make_member(call, Member::Role::Sender);
        try {
            sender->spec =
                decode_spec(*call->params().find("input"), {"values", "base64", "memory", "offset", "lease"});
        } catch (const Error& error) {
            throw error.within("input");
        }
        call->on_abandoned([*this, sender](const Error& why) { give_up_unread(sender, why); });
        tensors_.read(call, "input", [*this, call, sender](const std::vector<Tensor>& input) {
            follow(*call, sender);
            groups_.send(sender, input.front());
        });
    }

    void receive(const CallPtr& call) const {
        const MemberPtr receiver = make_member(call, Member::Role::Receiver);
        receiver->spec = {*call->params().choice<DType>("dtype"), decode_shape(*call->params().find("shape"))};
        if (!receiver->spec.shape.is_known()) {
            fail(Status::InvalidArgument, "the shape {} has a negative dimension", to_string(receiver->spec.shape));
        }
        follow(*call, receiver);
        groups_.join(receiver);
    }

private:
    MemberPtr make_member(const CallPtr& call, Member::Role role) const {
        const Params& params = call->params();
        const auto reply = [&tensors = tensors_, call, encoding = encoding_of(*call)](const Tensor& data) {
            tensors.reply(*call, encoding, {data}, [](JsonWriter& json, const TensorExchange::WriteTensor& write) {
                json.key("data");
                write(0);
            });
        };
        return std::make_shared<Member>(Member{
            .role = role,
            .user = call->peer().user,
            .client = call->peer().id,
            .group = static_cast<GroupKey>(*params.integer("group_key")),
            .instance = static_cast<InstanceKey>(*params.integer("instance_key")),
            .group_size = static_cast<std::size_t>(*params.integer("group_size")),
            .seat = {inventory_.find(params.devices("device").front()),
                     static_cast<int>(params.integer("slot").value_or(0))},
            .on_data = reply,
            .on_failure = [call](const Error& error) { call->fail(error); },
        });
    }

    /// A call that gives up takes its instance with it. The hooks are weak, because the member holds the call.
    void follow(Call& call, const MemberPtr& member) const {
        call.on_timeout_explain([*this, weak = std::weak_ptr(member)] {
            const MemberPtr waiter = weak.lock();
            const Group* group = group_of(waiter);
            return group != nullptr ? group->explain_wait(waiter->instance) : std::string();
        });
        call.on_abandoned([*this, weak = std::weak_ptr(member)](const Error& why) { give_up(weak.lock(), why); });
    }

    void give_up(const MemberPtr& member, const Error& why) const {
        Group* group = group_of(member);
        if (group == nullptr) return;
        const std::string who = "the member on " + to_string(member->seat);
        if (why.status() == Status::DeadlineExceeded) {
            group->withdraw(member,
                            {why.status(), fmt::format("{} timed out: {}", who, group->explain_wait(member->instance)),
                             collectives::reason::timed_out});
        } else {
            group->withdraw(member, {Status::Unavailable, who + " has disconnected", collectives::reason::left});
        }
    }

    /// For a sender whose tensor is still being decoded. It joins first, so that the others hear as from any member.
    void give_up_unread(const MemberPtr& sender, const Error& why) const {
        try {
            groups_.join(sender);
        } catch (const Error&) {
            return;  // It would have been refused, which concerns nobody else.
        }
        give_up(sender, why);
    }

    Group* group_of(const MemberPtr& member) const {
        return member ? groups_.find(member->user, member->group) : nullptr;
    }

    Groups& groups_;
    const Inventory& inventory_;
    TensorExchange& tensors_;
};

}  // namespace

void add_collective_methods(MethodTable& table, Groups& groups, const Inventory& inventory, TensorExchange& tensors) {
    const Broadcasts broadcasts(groups, inventory, tensors);
    table.add({
        .name = "collective.bcast_send",
        .summary = "Gives a tensor to the other members of a group, and answers with it once they have all come.",
        .params = member_params({{"input", Type::Object, Need::Required, "The tensor"}}),
        .result = "`data`",
        .timeout = usual_timeout,
        .handler = [broadcasts](const CallPtr& call) { broadcasts.send(call); },
    });
    table.add({
        .name = "collective.bcast_recv",
        .summary = "Waits for the tensor that one member of the group sends.",
        .params = member_params({{"dtype", Type::String, Need::Required, "The tensor's type", enum_names<DType>},
                                 {"shape", Type::Array, Need::Required, "Its dimensions"}}),
        .result = "`data`",
        .timeout = usual_timeout,
        .handler = [broadcasts](const CallPtr& call) { broadcasts.receive(call); },
    });
    table.add({
        .name = "collective.release",
        .summary = "Cancels a group's broadcasts, and frees its keys for other members, types and shapes.",
        .params = {group_key_param},
        .result = "`success`, and `changed`, which is false if there was no such group",
        .handler =
            [&](const CallPtr& call) {
                const auto key = static_cast<GroupKey>(*call->params().integer("group_key"));
                const bool changed = groups.release(call->peer().user, key);
                call->reply([&](JsonWriter& json) { json.field("success", true).field("changed", changed); });
            },
    });
    table.add({
        .name = "collective.list",
        .summary = "This user's groups, and who has come to each broadcast that is under way.",
        .result = "`groups`: [`group_key`, `group_size`, `members`, `instances`: [`instance_key`, `arrived`]]",
        .handler =
            [&](const CallPtr& call) {
                call->reply([&](JsonWriter& json) {
                    json.key("groups").array([&] { groups.describe(call->peer().user, json); });
                });
            },
    });
}

}  // namespace tpud
