#include "cli/inference/measurement.hpp"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "cli/inference/input_file.hpp"
#include "lib/dataset/thread_pool.hpp"

namespace tpud::cli {
namespace {

/// An application with a connection of its own, and one run in flight.
class Caller {
public:
    Caller(const std::string& socket, const Target& target)
        : client_(socket),
          channel_(client_),
          model_(client::Model::from_file(channel_, target.model)),
          options_(target.run_options()) {
        for (const client::TensorInfo& input : model_.inputs()) inputs_.push_back(initial_value(input));
    }

    const client::Model& model() const { return model_; }

    void run(Measurement& into) {
        const Instant began = now();
        const client::RunResult result = model_.run(inputs_, options_);
        const Duration total = now() - began;
        const Duration other = total - result.queue_time - result.upload_time - result.device_time;
        into.samples.push_back(
            {total, result.queue_time, result.upload_time, result.device_time, std::max(other, 0ns)});
        ++into.runs_by_device[result.device];
    }

private:
    client::Client client_;
    client::TensorChannel channel_;
    client::Model model_;
    client::RunOptions options_;
    std::vector<Tensor> inputs_;
};

/// Each caller runs once, and then for as long as `go_on` says. A failure of one stops them all.
Measurement run_together(dataset::ThreadPool& pool, std::deque<Caller>& callers, const std::function<bool()>& go_on) {
    std::atomic<bool> failed = false;
    const auto keep_running = [&](Caller& caller) {
        Measurement own;
        try {
            do caller.run(own);
            while (!failed && go_on());
        } catch (...) {
            failed = true;
            throw;
        }
        return own;
    };

    const Instant began = now();
    std::vector<dataset::Pending<Measurement>> parts;
    parts.reserve(callers.size());
    for (Caller& caller : callers) parts.push_back(pool.submit<Measurement>([&] { return keep_running(caller); }));
    for (const auto& part : parts) part.wait();

    Measurement all{.elapsed = now() - began};
    for (auto& part : parts) {
        const Measurement own = part.get();
        all.samples.insert(all.samples.end(), own.samples.begin(), own.samples.end());
        for (const auto& [device, runs] : own.runs_by_device) all.runs_by_device[device] += runs;
    }
    return all;
}

}  // namespace

Distribution distribution_of(const std::vector<Sample>& samples, Phase phase) {
    std::vector<Duration> times(samples.size());
    std::ranges::transform(samples, times.begin(),
                           [&](const Sample& each) { return each[static_cast<std::size_t>(phase)]; });
    std::ranges::sort(times);
    const auto percentile = [&](std::size_t percent) { return times[(times.size() * percent - 1) / 100]; };
    return {std::reduce(times.begin(), times.end()) / std::ssize(times), percentile(50), percentile(90), percentile(99),
            times.back()};
}

Measurement measure(const std::string& socket, const Target& target, std::size_t clients, std::size_t count,
                    Duration time) {
    std::deque<Caller> callers;
    while (callers.size() < clients) callers.emplace_back(socket, target);
    dataset::ThreadPool pool(clients);

    Measurement first;
    callers.front().run(first);
    run_together(pool, callers, [] { return false; });

    std::atomic<std::size_t> started = clients;
    const Instant end = now() + time;
    Measurement measurement = run_together(pool, callers, [&] { return started++ < count && now() < end; });
    measurement.first_run = first.samples.front();
    measurement.cpu_operators = callers.front().model().cpu_operators();
    return measurement;
}

}  // namespace tpud::cli
