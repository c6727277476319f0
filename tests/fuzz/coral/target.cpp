// The input is a stick's condition, a few things to do with it, and then the mishaps that it has meanwhile.
// The Coral driver and the HAL's procedures are the real ones.

#include "tests/fuzz/target.hpp"

#include "drivers/coral/hardware.hpp"
#include "hal/fault.hpp"
#include "hal/procedures.hpp"
#include "lib/base/file.hpp"
#include "lib/model/model.hpp"
#include "tests/fuzz/coral/bus.hpp"

namespace tpud::fuzz {
namespace {

using hal::Condition;
using hal::Deadline;
using model::Model;

enum class Action : std::uint8_t { Nothing, Start, Probe, Upload, Execute, Stop, Crash, Count };

constexpr std::size_t actions_per_input = 8;
constexpr hal::Policy policy;

const Model& sample(std::size_t number) {
    const auto load = [](const char* name) {
        return Model::parse(read_file(fmt::format("{}/{}_edgetpu.tflite", FUZZ_FILES, name), 4 * MiB));
    };
    static const std::array models{load("plain"), load("intricate"), load("large")};
    return *models[number % models.size()];
}

std::shared_ptr<coral::Shared> with_firmware() {
    const auto shared =
        std::make_shared<coral::Shared>(coral::FirmwareSettings{.sha256 = {to_hex(sha256(firmware_image))}});
    shared->firmware.import(firmware_image);
    return shared;
}

/// What a run's outputs must be, given the bytes that the stick sent for it.
std::vector<Bytes> outputs_from(ByteView stream, const Model& model) {
    std::vector<Bytes> raw;
    for (const model::Output& output : model.outputs()) raw.emplace_back(output.layout.raw_bytes());
    for (const model::Step& step : model.main().steps) {
        if (const auto* part = std::get_if<model::step::ReceiveScratch>(&step))
            stream = stream.subspan(part->range.size);
        if (const auto* part = std::get_if<model::step::ReceiveOutput>(&step)) {
            copy_bytes(stream.first(part->range.size), part->range.of(std::span(raw[part->output])));
            stream = stream.subspan(part->range.size);
        }
    }
    std::vector<Bytes> outputs;
    for (const model::Output& output : model.outputs()) {
        const Bytes& from = raw[outputs.size()];
        output.layout.unpack(from, outputs.emplace_back(output.spec.byte_size()));
    }
    return outputs;
}

/// Takes hardware steps only when the HAL would.
class Operator {
public:
    /// `choice` picks the clock, the kind of start or the model. Says whether the action went through.
    bool act(Action action, unsigned choice) {
        if (action == Action::Nothing) return true;
        const bool needs_open = action == Action::Probe || action == Action::Upload || action == Action::Execute;
        if (needs_open && condition_ != Condition::Open && !act(Action::Start, 0)) return false;
        try {
            perform(action, choice);
            return true;
        } catch (const Error& error) {
            check_refusal(error);
            require(from_name<hal::Cause>(error.reason()).has_value(), "a fault has a cause", error.message());
            require(bus->mischief.happened(), "a sound stick gives no fault", error.message());
            condition_ = hal::is_loss(hal::cause_of(error)) ? Condition::Released : Condition::Suspect;
            if (condition_ == Condition::Released) hardware_->release();
            return false;
        }
    }

private:
    void perform(Action action, unsigned choice) {
        switch (action) {
        case Action::Start:
            start(static_cast<hal::Clock>(choice % 4), static_cast<hal::PortReset>(choice / 4 % 3));
            break;
        case Action::Probe: check(hardware_->probe(Deadline(policy.probe))); break;
        case Action::Upload: upload(sample(choice)); break;
        case Action::Execute: execute(sample(choice)); break;
        case Action::Stop:
            hal::stop(*hardware_, std::exchange(condition_, Condition::Released), policy, Deadline(policy.stop));
            require(!bus->opened, "a stopped stick is let go");
            break;
        default: hardware_->release(); condition_ = Condition::Released;
        }
    }

    void start(hal::Clock clock, hal::PortReset port_reset) {
        hal::StartReport report;
        hal::start(*hardware_, {condition_, clock, port_reset}, policy, Deadline(policy.start), report);
        check(report.reading);
        condition_ = Condition::Open;
    }

    static void check(const hal::Reading& reading) {
        require(!reading.celsius || (*reading.celsius > -90 && *reading.celsius < 166), "a reading is on the scale");
    }

    void upload(const Model& model) {
        if (!model.caching()) return;
        bus->device.expect(model.caching()->steps);
        hardware_->upload(model, Deadline(policy.run));
    }

    void execute(const Model& model) {
        std::vector<Bytes> inputs;
        std::vector<Bytes> outputs;
        for (const model::Input& input : model.inputs()) inputs.emplace_back(input.spec.byte_size());
        for (const model::Output& output : model.outputs()) outputs.emplace_back(output.spec.byte_size());
        bus->device.expect(model.main().steps);
        bus->delivered.clear();
        hardware_->execute(model, std::vector<ByteView>(inputs.begin(), inputs.end()),
                           std::vector<MutableByteView>(outputs.begin(), outputs.end()), Deadline(policy.run));

        require(bus->device.has_finished() || bus->mischief.happened(), "a run sends just what its script says");
        require(bus->delivered.size() == model.bytes_received(), "a run with too much or too little output fails");
        require(outputs == outputs_from(bus->delivered, model), "a result is what the stick sent");
    }

    std::unique_ptr<hal::Hardware> hardware_ = coral::make_hardware({}, with_firmware());
    Condition condition_ = Condition::Released;
};

}  // namespace

void test_one(ByteView input) {
    Mischief& mischief = bus.emplace().mischief = Mischief(input);
    const std::uint8_t condition = mischief.byte();
    bus->device.bootloader = (condition & 1) == 0;
    bus->megabits_per_second = (condition & 2) == 0 ? 5000 : 480;
    std::array<std::uint8_t, actions_per_input> actions{};
    for (std::uint8_t& action : actions) action = mischief.byte();

    Operator user;
    constexpr auto kinds = static_cast<unsigned>(Action::Count);
    for (const std::uint8_t action : actions) user.act(static_cast<Action>(action % kinds), action / kinds);

    // Whatever has happened, the driver recovers once the stick behaves. The first start may learn of a loss.
    bus->make_peace();
    require(user.act(Action::Start, 0) || user.act(Action::Start, 0), "a stick that behaves again can be started");
    require(user.act(Action::Execute, 0) && user.act(Action::Stop, 0), "it then runs a model, and stops");
}

}  // namespace tpud::fuzz
