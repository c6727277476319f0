#include <algorithm>

#include "cli/device_table.hpp"
#include "cli/inference/measurement.hpp"
#include "cli/inference/wording.hpp"
#include "cli/terminal.hpp"
#include "cli/verbs.hpp"

namespace tpud::cli {
namespace {

/// Every run's times are kept, for exact percentiles.
constexpr std::size_t most_runs = 2'000'000;
constexpr double most_seconds = 86'400;
constexpr double usual_seconds = 2;

constexpr std::array phases{Phase::Total, Phase::Queue, Phase::Upload, Phase::Device, Phase::Other};

struct BenchArguments {
    Target target;
    std::optional<double> seconds;
    std::optional<std::size_t> count;
    std::optional<std::size_t> clients;
};

struct Outcome {
    Measurement measured;
    std::size_t clients;
    /// Those that ran something, as they were at the end.
    std::vector<JsonView> devices;

    std::size_t runs_on(const JsonView& device) const { return measured.runs_by_device.at(device["name"].text()); }
    Duration first(Phase phase) const { return measured.first_run[static_cast<std::size_t>(phase)]; }
};

void write_result(JsonWriter& json, const Outcome& outcome) {
    const Measurement& measured = outcome.measured;
    const auto microseconds = [](Duration time) { return static_cast<double>(time / 100ns) / 10; };
    const auto key_for = [](Phase phase) { return fmt::format("{}_us", name_of(phase)); };
    json.field("runs", measured.samples.size()).field("seconds", to_seconds(measured.elapsed));
    json.field("runs_per_second", measured.rate()).field("clients", outcome.clients);
    json.key("timing").object([&] {
        for (const Phase phase : phases) {
            const Distribution times = distribution_of(measured.samples, phase);
            json.key(key_for(phase)).object([&] {
                json.field("mean", microseconds(times.mean)).field("p50", microseconds(times.p50));
                json.field("p90", microseconds(times.p90)).field("p99", microseconds(times.p99));
                json.field("max", microseconds(times.max)).field("first", microseconds(outcome.first(phase)));
            });
        }
    });
    json.key("devices").objects(outcome.devices, [&](const JsonView& device) {
        json.field("runs", outcome.runs_on(device));
        for (const char* key : {"name", "simulated", "link", "clock", "health"}) json.key(key).raw(device[key].dump());
    });
    json.field("cpu_operators", measured.cpu_operators);
}

void print_text(const Outcome& outcome) {
    const Measurement& measured = outcome.measured;
    std::vector<std::string> shares;
    shares.reserve(outcome.devices.size());
    for (const JsonView& device : outcome.devices) {
        shares.push_back(fmt::format("{} on {}", outcome.runs_on(device),
                                     device_label(device["name"].text(), device["simulated"].flag())));
    }
    print_line({{fmt::format("{:.1f} runs/s", measured.rate()), Tone::Heading},
                fmt::format(" from {} in {:.2f} s: {}", counted(outcome.clients, "client"),
                            to_seconds(measured.elapsed), join(shares))});
    if (!measured.cpu_operators.empty()) {
        print_line({{"Not run, and not timed: " + summarize_operators(measured.cpu_operators), Tone::Warning}});
    }

    std::vector<Row> rows;
    for (const Phase phase : phases) {
        const auto [mean, p50, p90, p99, max] = distribution_of(measured.samples, phase);
        Row& row = rows.emplace_back(Row{name_of(phase)});
        for (const Duration time : {mean, p50, p90, p99, max, outcome.first(phase)})
            row.emplace_back(milliseconds(time));
    }
    print_line();
    print_table({"TIME", "MEAN", "P50", "P90", "P99", "MAX", "FIRST RUN"}, std::move(rows));
    print_line();
    print_devices(outcome.devices);
    print_concerns(outcome.devices);
}

ExitCode bench(Session& session, const BenchArguments& arguments) {
    const std::size_t count = arguments.count.value_or(most_runs);
    const Duration time = from_seconds(arguments.seconds.value_or(arguments.count ? most_seconds : usual_seconds));
    const std::size_t clients =
        std::min(count, arguments.clients.value_or(arguments.target.count_ready(session.daemon())));

    Outcome outcome{measure(session.socket, arguments.target, clients, count, time), clients,
                    list_devices(session.daemon())};
    std::erase_if(outcome.devices, [&](const JsonView& device) {
        return !outcome.measured.runs_by_device.contains(device["name"].text());
    });
    if (!session.print_if_json([&](JsonWriter& json) { write_result(json, outcome); })) print_text(outcome);
    return ExitCode::Done;
}

}  // namespace

void add_bench(const Verbs& verbs) {
    const auto [command, arguments] = verbs.add("bench", "Measure a model's rate, and where its time goes", bench);
    arguments.target.declare(command);
    command.option("--seconds", "SECONDS", arguments.seconds, "Stop after this long (2, unless there is a --count)")
        .range(0.001, most_seconds);
    command.option("--count", "N", arguments.count, "Stop after N runs").range(1, most_runs);
    command
        .option("--clients", "N", arguments.clients, "Connections, each with one run in flight (one for each device)")
        .range(1, 256);
}

}  // namespace tpud::cli
