#include "tests/emulator/commands.hpp"

#include "tests/emulator/words.hpp"

namespace tpud::emulator {
namespace {

/// A command about one stick.
struct Order {
    Stick& stick;
    KernelControls* imitation;
    Words& words;

    KernelControls& kernel() const {
        if (!imitation) fail(Status::Unimplemented, "with --usbredir the guest's own kernel decides that");
        return *imitation;
    }
    unsigned count(unsigned least = 0) const { return words.number(least, 1'000'000U); }
    Duration milliseconds() const { return from_seconds(words.number(0.0, 1e6) / 1000); }
    bool is_on() const {
        if (words.accept("off")) return false;
        words.accept("on");
        return true;
    }
};

void replug(const Order& order) {
    Start start = Start::Dfu;
    Speed speed = order.stick.speed();
    while (!order.words.empty()) {
        if (order.words.accept("port")) {
            order.kernel().move_to(std::string(order.words.next()));
        } else if (order.words.accept("speed")) {
            speed = order.words.number(2, 3) == 3 ? Speed::Super : Speed::High;
        } else {
            start = order.words.value<Start>();
        }
    }
    order.stick.plug(start, speed);
}

void fail_transfer(const Order& order) {
    const auto fault = order.words.value<TransferFault>();
    order.stick.fail_transfer(fault, order.words.empty() ? 1 : order.count(1));
}

template <RunFault Fault>
void fail_runs(const Order& order) {
    order.stick.conditions.faulty_runs = order.words.empty() ? 1 : order.count();
    order.stick.conditions.run_fault = Fault;
}

void set_temperature(const Order& order) {
    order.stick.conditions.celsius =
        order.words.accept("dead") ? std::nullopt : std::optional(order.words.number(-100.0, 200.0));
}

void raise_notice(const Order& order) {
    order.stick.disturb([notice = order.words.value<Notice>()](Firmware& firmware) { firmware.raise(notice); });
}

void add_stale_event(const Order& order) {
    order.stick.disturb([](Firmware& firmware) { firmware.core.add_event(); });
}

template <bool Conditions::* Switch>
void set_switch(const Order& order) {
    order.stick.conditions.*Switch = order.is_on();
}

using Action = void (*)(const Order&);

const std::map<std::string_view, Action>& actions() {
    static const std::map<std::string_view, Action> table{
        {"status", [](const Order&) {}},
        {"unplug", [](const Order& order) { order.stick.unplug(); }},
        {"replug", replug},
        {"wedge", [](const Order& order) { order.stick.wedge(); }},
        {"fault", fail_transfer},
        {"fail_idle", [](const Order& order) { order.stick.fail_idle_transfer(); }},
        {"hang", fail_runs<RunFault::Hang>},
        {"extra_bytes", fail_runs<RunFault::ExtraBytes>},
        {"short_output", fail_runs<RunFault::ShortOutput>},
        {"stale_event", add_stale_event},
        {"clear", [](const Order& order) { order.stick.clear_faults(); }},
        {"temperature", set_temperature},
        {"notice", raise_notice},
        {"foreign", [](const Order& order) { order.kernel().foreign(order.words.value<ForeignAct>()); }},
        {"node", [](const Order& order) { order.kernel().set_node_access(order.words.value<NodeAccess>()); }},
        {"fail_opens", [](const Order& order) { order.kernel().fail_opens(order.count()); }},
        {"enumeration_ms", [](const Order& order) { order.stick.conditions.enumeration_time = order.milliseconds(); }},
        {"run_ms", [](const Order& order) { order.stick.conditions.run_time = order.milliseconds(); }},
        {"slow_polls", [](const Order& order) { order.stick.conditions.slow_polls = order.count(); }},
        {"unknown_bits", set_switch<&Conditions::unknown_bits>},
        {"early_event", set_switch<&Conditions::early_event>},
        {"short_reads", set_switch<&Conditions::short_reads>},
        {"mix_inputs", set_switch<&Conditions::mix_inputs>},
    };
    return table;
}

}  // namespace

Fields run_command(const Scene& scene, std::string_view line) {
    Words words(line);
    const std::string_view verb = words.next();
    if (verb == "environment") return {{"environment", scene.rig.environment()}};
    if (verb == "violations") return {{"violations", scene.lab.violations()}};
    if (verb == "model") {
        scene.lab.load_model(std::string(words.rest()));
        return {};
    }

    const auto action = actions().find(verb);
    if (action == actions().end()) fail(Status::InvalidArgument, "there is no command {}", quote(verb));
    if (scene.sticks.empty()) fail(Status::FailedPrecondition, "there are no sticks");
    const auto number = words.number<std::size_t>(0, scene.sticks.size() - 1);
    const Order order{scene.sticks[number], scene.rig.kernel(number), words};
    action->second(order);
    words.expect_end();

    Fields status = order.stick.status();
    if (order.imitation) status += order.imitation->status();
    return status;
}

}  // namespace tpud::emulator
