// One client with one request in flight, through lib/client.
//
//     run_load MODEL SECONDS
//
// It loads the model, prints "ready", waits for a line, and then runs. For each run it prints when it ended (on the
// monotonic clock), how long it took and how long of that the device took, all in seconds.

#include <cstdio>

#include "lib/client/model.hpp"

int main(int argc, char** argv) try {
    using namespace tpud;
    const std::vector<std::string> words(argv, argv + argc);
    client::Client daemon;
    client::TensorChannel channel(daemon);
    client::Model model = client::Model::from_file(channel, words.at(1));

    // On the heap, as a camera's frame would be, so that the copy to shared memory is counted.
    std::vector<Tensor> inputs;
    for (const client::TensorInfo& input : model.inputs())
        inputs.push_back(Tensor::adopt(input.spec, Bytes(input.spec.byte_size(), 1)));
    model.run(inputs);
    std::puts("ready");
    std::fflush(stdout);
    std::getchar();

    std::vector<std::array<Duration, 3>> runs;
    for (const Instant end = now() + from_seconds(std::stod(words.at(2))); now() < end;) {
        const Instant began = now();
        const Duration on_device = model.run(inputs).device_time;
        runs.push_back({now().time_since_epoch(), now() - began, on_device});
    }
    for (const auto& [ended, took, on_device] : runs)
        std::printf("%.6f %.6f %.6f\n", to_seconds(ended), to_seconds(took), to_seconds(on_device));
} catch (const std::exception& error) {
    std::fprintf(stderr, "run_load: %s\n", error.what());
    return 1;
}
