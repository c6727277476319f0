// What the conformance suite cannot reach through a well-behaved driver.

#include <algorithm>
#include <future>

#include "drivers/sim/driver.hpp"
#include "lib/base/file.hpp"
#include "tests/conformance/harness.hpp"

namespace tpud::hal {
namespace {

using conformance::Harness;
using conformance::reason_of;

/// A simulated device whose open(), like libusb's, ignores its deadline until it is let go.
class StickingDriver final : public Driver {
public:
    explicit StickingDriver(std::shared_future<void> let_go) : let_go_(std::move(let_go)) {}

    Identity identity() const override { return sim_->identity(); }
    void watch(EventLoop& /*loop*/, std::function<void()> /*changed*/) override {}
    std::vector<Port> ports() override { return sim_->ports(); }
    std::optional<Sighting> look(const Port& port) override { return sim_->look(port); }
    std::unique_ptr<Hardware> hardware(const Port& /*port*/) override { return std::make_unique<Sticking>(let_go_); }

private:
    struct Sticking final : Hardware {
        explicit Sticking(std::shared_future<void> signal) : let_go(std::move(signal)) {}

        void open(Clock /*clock*/, const Deadline& /*deadline*/) override { let_go.wait(); }
        void close(const Deadline& /*deadline*/) override {}
        void release() noexcept override {}
        Reading probe(const Deadline& /*deadline*/) override { return {40}; }
        void settle(const Deadline& /*deadline*/) override {}
        void reset_port(const Deadline& /*deadline*/) override {}
        void upload(const model::Model& /*model*/, const Deadline& /*deadline*/) override {}
        void execute(const model::Model& /*model*/, std::span<const ByteView> /*inputs*/,
                     std::span<const MutableByteView> /*outputs*/, const Deadline& /*deadline*/) override {}

        std::shared_future<void> let_go;
    };

    std::unique_ptr<Driver> sim_ = sim::make_driver(1, 0);
    std::shared_future<void> let_go_;
};

std::shared_ptr<const model::Model> sample(const std::string& name) {
    return model::Model::parse(read_file(TEST_MODELS "/" + name + "_edgetpu.tflite", MiB));
}

constexpr UserId alice{1};
constexpr UserId bob{2};

}  // namespace

TEST_CASE("a call that cannot be cancelled fails the device, which starts again if the call returns") {
    std::promise<void> let_go;
    Harness harness(std::make_unique<StickingDriver>(let_go.get_future().share()), {.start = 10ms, .grace = 200ms});
    CHECK(reason_of(harness.initialize().error) == "stuck");
    CHECK(harness.state() == "failed");
    CHECK(harness.initialize().error->message() == "an earlier call to the device has still not returned");
    let_go.set_value();
    harness.wait_for(State::Ready);
}

TEST_CASE("recoveries that do not hold come further and further apart") {
    ResetLog log;
    const Instant start = now();
    std::vector<Duration> waits(12);
    for (Duration& wait : waits) wait = log.strike(start);
    CHECK(waits == std::vector<Duration>{0s, 0s, 250ms, 500ms, 1s, 2s, 4s, 8s, 16s, 30s, 30s, 30s});
    CHECK(log.strike(start + 2min) == 0s);
}

TEST_CASE("flapping ends when the resets are ten minutes old") {
    ResetLog log;
    const Instant start = now();
    for (int i = 0; i < 5; ++i) log.record(ResetReason::Fault, start + i * 1min);
    CHECK(log.flapping(start + 9min));
    CHECK_FALSE(log.flapping(start + 10min));
}

TEST_CASE("a caching token counts only among one user's models") {
    const auto first = sample("together_a");
    const auto second = sample("together_b");
    ParameterCache cache;
    CHECK(cache.admit(*first, alice));
    CHECK(cache.holds(*first, bob));

    CHECK(cache.admit(*second, alice));
    CHECK(cache.holds(*first, alice));
    CHECK_FALSE(cache.holds(*first, bob));

    CHECK(cache.admit(*first, bob));
    CHECK(cache.would_evict(*second, alice));
}

TEST_CASE("models that store their parameters in the same place evict each other, whatever their token") {
    const auto original = sample("together_a");
    Bytes retrained = read_file(TEST_MODELS "/together_a_edgetpu.tflite", MiB);
    const ByteView weights = std::get<model::step::Send>(original->caching()->steps.at(1)).bytes;
    std::ranges::search(retrained, weights).front() ^= 1;

    ParameterCache cache;
    cache.admit(*original, alice);
    CHECK(cache.admit(*model::Model::parse(retrained), alice));
    CHECK_FALSE(cache.holds(*original, alice));
}

}  // namespace tpud::hal
