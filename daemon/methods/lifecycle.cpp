#include <algorithm>

#include "daemon/methods/methods.hpp"

namespace tpud {
namespace {

using Type = Param::Type;
using Need = Param::Need;
using Outcome = hal::Device::Outcome;

constexpr Duration lifecycle_timeout = 60s;
constexpr std::string_view lifecycle_result =
    "`success`, `devices`: [`name`, `success`, `changed`, `state`, `error?`], `message?`, `warning?`";

constexpr Param some_devices{"devices", Type::DeviceList, Need::Optional,
                             "The devices; all that are present if left out"};
constexpr Param force{"force", Type::Boolean, Need::Optional, "Do not wait for a stalled run"};

/// One lifecycle call. It is answered once every device has its outcome and the choice is on the disk, and it carries
/// on even if the client does not wait for that.
struct Tally {
    CallPtr call;
    std::string operation;
    bool success_with_none;
    std::vector<std::pair<std::string, Outcome>> outcomes;
    std::size_t awaited;
    Failure unsaved;

    void arrive() {
        if (--awaited == 0) call->reply([this](JsonWriter& json) { write(json); });
    }

    void write(JsonWriter& json) const {
        const bool all_well =
            std::ranges::none_of(outcomes, [](const auto& each) { return each.second.error.has_value(); });
        json.field("success", outcomes.empty() ? success_with_none : all_well);
        json.key("devices").objects(outcomes, [&](const auto& each) { write_device(json, each.first, each.second); });
        if (outcomes.empty()) json.field("message", "no devices are present");
        warn_if_unsaved(json, unsaved);
    }

    void write_device(JsonWriter& json, const std::string& name, const Outcome& outcome) const {
        json.field("name", name).field("success", !outcome.error);
        json.field("changed", outcome.changed).field("state", outcome.state);
        if (!outcome.error) return;
        json.key("error").object([&] {
            json.field("message", fmt::format("cannot {} {}: {}", operation, name, outcome.error->message()));
            json.field("reason", outcome.error->reason()).field("hint", outcome.error->hint());
        });
    }
};

using Action = std::function<void(KnownDevice&, const Params&, hal::Device::Done)>;

std::function<void(const CallPtr&)> on_each_device(Inventory& inventory, std::string operation, bool success_with_none,
                                                   Action action) {
    return [&inventory, operation = std::move(operation), success_with_none,
            action = std::move(action)](const CallPtr& call) {
        if (inventory.parking()) fail(Status::Unavailable, "the daemon is stopping");
        const Devices devices = inventory.select(call->params().devices("devices"));
        const auto tally = std::make_shared<Tally>(Tally{call, operation, success_with_none, {}, devices.size() + 1});
        call->on_timeout_explain([] { return "the devices carry on with the request"; });

        for (const DevicePtr& known : devices) {
            tally->outcomes.emplace_back(known->names.name, Outcome{});
            action(*known, call->params(), [tally, place = tally->outcomes.size() - 1](const Outcome& outcome) {
                tally->outcomes[place].second = outcome;
                tally->arrive();
            });
        }
        inventory.save([tally](const Failure& failure) {
            tally->unsaved = failure;
            tally->arrive();
        });
    };
}

void initialize(KnownDevice& known, const Params& /*params*/, hal::Device::Done done) {
    known.record.adopted = true;
    known.device->initialize(std::move(done));
}

void shut_down(const Inventory& inventory, KnownDevice& known, const Params& params, hal::Device::Done done) {
    inventory.announce_shutdown(known);
    known.record.adopted = false;
    known.device->shutdown(params.flag("force"), std::move(done));
}

void reset(KnownDevice& known, const Params& params, hal::Device::Done done) {
    known.device->reset(params.flag("force"), std::move(done));
}

void set_clock(KnownDevice& known, const Params& params, hal::Device::Done done) {
    known.record.clock = params.choice<hal::Clock>("clock");
    known.device->set_clock(*known.record.clock, std::move(done));
}

}  // namespace

void add_lifecycle_methods(MethodTable& table, Inventory& inventory) {
    const auto add = [&](std::string_view name, std::string_view summary, std::vector<Param> params, auto handler) {
        table.add({name, summary, Method::Privilege::Administrator, std::move(params), lifecycle_result,
                   lifecycle_timeout, std::move(handler)});
    };
    add("initialize", "Adopts devices and starts them. `success` is true once every one is `ready`.", {some_devices},
        on_each_device(inventory, "initialize", false, initialize));
    add("shutdown", "Stops devices and gives them up. `success` is true once tpud uses none of them.",
        {some_devices, force},
        on_each_device(inventory, "shut down", true, std::bind_front(shut_down, std::cref(inventory))));
    add("reset", "Restarts adopted devices. Queued work waits, and handles stay valid.",
        {{"devices", Type::DeviceList, Need::Required, "The devices"}, force},
        on_each_device(inventory, "reset", false, reset));
    add("devices.set", "Sets and saves the clock. An open device changes over between two runs.",
        {some_devices,
         {"clock", Type::String, Need::Required, "Each level is twice the one before", enum_names<hal::Clock>}},
        on_each_device(inventory, "set the clock of", false, set_clock));
}

}  // namespace tpud
