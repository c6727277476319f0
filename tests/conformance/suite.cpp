// What every driver must do, seen through the HAL. Each driver links this with a Rig of its own.

#include <algorithm>

#include "lib/base/file.hpp"
#include "tests/conformance/harness.hpp"
#include "tests/conformance/rig.hpp"

namespace tpud::conformance {
namespace {

using hal::Clock;
using hal::State;

struct World {
    std::unique_ptr<Rig> rig = make_rig();
};

struct Fixture : World, Harness {
    Fixture() : Harness(rig->make_driver()) {}

    void start() { REQUIRE(reason_of(initialize().error) == "none"); }
    bool claimed() { return driver().look(device().port())->claimed; }

    bool has_concern(std::string_view reason) {
        return std::ranges::count(concerns_of(status()), reason, &hal::Concern::reason) > 0;
    }

    /// Starts a run whose outputs land in `outputs`.
    void submit(const std::string& name, std::function<void(const hal::JobReport&)> done) {
        const auto job = std::make_shared<hal::Job>();
        job->model = model::Model::parse(read_file(TEST_MODELS "/" + name + "_edgetpu.tflite", 16 * MiB));
        for (const model::Input& input : job->model->inputs()) {
            job->inputs.push_back(Tensor::adopt(input.spec, Bytes(input.spec.byte_size(), 7)));
        }
        job->outputs_owner = outputs = std::make_shared<std::vector<Bytes>>();
        for (const model::Output& output : job->model->outputs())
            job->outputs.emplace_back(outputs->emplace_back(output.spec.byte_size()));
        wait_until([&] { return device().accepting(); });
        device().run(job, std::move(done));
    }

    hal::JobReport run(const std::string& name = "classifier") {
        return await<hal::JobReport>([&](const auto& done) { submit(name, done); });
    }

    std::shared_ptr<std::vector<Bytes>> outputs;
};

}  // namespace

TEST_CASE_FIXTURE(Fixture, "a device that nobody asked for is off, healthy and unclaimed") {
    CHECK(state() == "off");
    CHECK(status().sighting->bootloader);
    CHECK(concerns_of(status()).empty());
    CHECK_FALSE(status().celsius);
    CHECK_FALSE(claimed());
}

TEST_CASE_FIXTURE(Fixture, "initialize and shutdown reach their states, and are harmless when repeated") {
    for (int round = 0; round < 2; ++round) {
        CHECK(initialize().changed);
        CHECK(state() == "ready");
        CHECK(status().celsius);
        CHECK(claimed());
        CHECK_FALSE(initialize().changed);

        CHECK(shutdown().changed);
        CHECK(state() == "off");
        CHECK_FALSE(claimed());
        const Outcome again = shutdown();
        CHECK((!again.changed && !again.error));
    }
}

TEST_CASE_FIXTURE(Fixture, "every clock can be chosen, and a reset keeps it") {
    start();
    for (const Clock clock : {Clock::Low, Clock::Medium, Clock::High, Clock::Max}) {
        CHECK_FALSE(await<Outcome>([&](const auto& done) { device().set_clock(clock, done); }).error);
        CHECK(status().running_clock == clock);
    }
    CHECK(reason_of(reset().error) == "none");
    CHECK(state() == "ready");
    CHECK(status().running_clock == Clock::Max);
}

TEST_CASE_FIXTURE(Fixture, "an adopted device comes back after a replug, at the same port") {
    start();
    rig->unplug();
    wait_for(State::Missing);
    CHECK(reason_of(initialize().error) == "unplugged");
    CHECK(driver().ports().empty());
    rig->replug();
    wait_for(State::Ready);
    CHECK(driver().ports() == std::vector{device().port()});
}

TEST_CASE_FIXTURE(Fixture, "a device that another program holds is left alone until it is free") {
    rig->set_held_by_other(true);
    CHECK(reason_of(initialize().error) == "held");
    CHECK(state() == "external");
    CHECK(reason_of(reset().error) == "held");
    rig->set_held_by_other(false);
    wait_for(State::Ready);
}

TEST_CASE_FIXTURE(Fixture, "a wedged device fails once, stays on the bus, and recovers after a replug") {
    start();
    rig->wedge();
    wait_for(State::Failed);
    CHECK(has_concern("wedged"));
    CHECK(std::ranges::count(notices, hal::Health::Fail, &hal::Notice::severity) == 1);
    CHECK(reason_of(reset().error) == "wedged");
    CHECK(driver().look(device().port()));
    rig->replug();
    wait_for(State::Ready);
}

TEST_CASE_FIXTURE(Fixture, "heat lowers the clock and then parks the device, and both are undone") {
    start();
    const auto at = [&](double celsius) {
        rig->set_temperature(celsius);
        check();
        return status().running_clock;
    };
    CHECK(at(86) == Clock::Medium);
    CHECK(*status().celsius == doctest::Approx(86).epsilon(0.01));
    CHECK(at(91) == Clock::Low);
    CHECK(at(88) == Clock::Low);
    CHECK(at(101) == std::nullopt);
    CHECK(has_concern("too_hot"));
    CHECK_FALSE(device().in_service());
    rig->set_temperature(50);
    wait_until([&] { return status().state == State::Ready && status().running_clock == Clock::High; });
}

TEST_CASE_FIXTURE(Fixture, "a dead sensor reads as nothing") {
    start();
    rig->set_temperature(std::nullopt);
    check();
    CHECK(state() == "ready");
    CHECK_FALSE(status().celsius);
    CHECK(has_concern("no_temperature"));
}

TEST_CASE_FIXTURE(Fixture, "parameters are uploaded once, and again after another model or a reset") {
    start();
    CHECK(run().upload);
    CHECK(std::ranges::any_of(outputs->front(), [](std::uint8_t byte) { return byte != 0; }));
    CHECK_FALSE(run().upload);
    CHECK(run("other_classifier").upload);
    CHECK(run().upload);
    reset();
    CHECK(run().upload);
    CHECK(status().inferences == 5);
}

TEST_CASE_FIXTURE(Fixture,
                  "a run that hangs fails by its deadline, the one behind it never starts, and the next works") {
    start();
    rig->hang_next_run();
    std::optional<hal::JobReport> hung;
    submit("classifier", [&](const hal::JobReport& report) { hung = report; });
    CHECK_FALSE(run().started);
    CHECK(reason_of(hung->failure) == "stalled");
    CHECK(reason_of(run().failure) == "none");
    CHECK(status().resets.count(hal::ResetReason::Stalled) == 1);
}

TEST_CASE_FIXTURE(Fixture, "a forced shutdown cancels a run that hangs") {
    start();
    rig->hang_next_run();
    std::optional<hal::JobReport> hung;
    submit("classifier", [&](const hal::JobReport& report) { hung = report; });
    CHECK(reason_of(shutdown(true).error) == "none");
    CHECK(reason_of(hung->failure) == "cancelled");
    start();
    CHECK(reason_of(run().failure) == "none");
}

TEST_CASE_FIXTURE(Fixture, "unplugging ends a run that hangs") {
    start();
    rig->hang_next_run();
    const auto report = await<hal::JobReport>([&](const auto& done) {
        submit("classifier", done);
        rig->unplug();
    });
    CHECK(reason_of(report.failure) == "unplugged");
    wait_for(State::Missing);
}

}  // namespace tpud::conformance
