// Usage: coral_cpu MODEL RUNS, beside an emulated stick whose firmware is running.
//
// Prints the median processor time of an inference in the driver and libusb, in microseconds, and how many times it
// entered the kernel's USB stack. Those calls are timed and left out, since here they lead into the emulator.

#include <dlfcn.h>
#include <poll.h>

#include <algorithm>
#include <cstdarg>
#include <cstdlib>
#include <ctime>

#include "drivers/coral/driver.hpp"
#include "lib/base/error.hpp"
#include "lib/base/file.hpp"
#include "lib/model/model.hpp"

namespace {

using namespace tpud;

thread_local Duration spent_outside{};
thread_local int calls_outside = 0;

Duration thread_time() {
    timespec time{};
    ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

int outside(const auto& call) {
    const Duration before = spent_outside - thread_time();
    const int result = call();
    spent_outside = before + thread_time();
    ++calls_outside;
    return result;
}

void measure(const std::string& path, int runs) {
    if (!std::getenv("UMOCKDEV_DIR")) fail(Status::FailedPrecondition, "run this under coral-emulator");
    const auto model = model::Model::parse(read_file(path, 256 * MiB));
    std::vector<Bytes> inputs;
    std::vector<Bytes> outputs;
    for (const auto& input : model->inputs()) inputs.emplace_back(input.spec.byte_size());
    for (const auto& output : model->outputs()) outputs.emplace_back(output.spec.byte_size());
    const std::vector<ByteView> input_views(inputs.begin(), inputs.end());
    const std::vector<MutableByteView> output_views(outputs.begin(), outputs.end());

    const auto driver = coral::make_driver({});
    const auto stick = driver->hardware(driver->ports().at(0));
    const hal::Deadline deadline(60s);
    stick->open(hal::Clock::Max, deadline);
    if (model->caching()) stick->upload(*model, deadline);

    std::vector<Duration> times;
    calls_outside = 0;
    for (int run = 0; run < runs; ++run) {
        const Duration before = thread_time() - spent_outside;
        stick->execute(*model, input_views, output_views, deadline);
        times.push_back(thread_time() - spent_outside - before);
    }
    std::ranges::sort(times);
    fmt::print("{} {}\n", to_seconds(times.at(times.size() / 2)) * 1e6, static_cast<double>(calls_outside) / runs);
    stick->close(deadline);
}

}  // namespace

extern "C" int ioctl(int fd, unsigned long request, ...) noexcept {
    static const auto next = reinterpret_cast<decltype(&ioctl)>(::dlsym(RTLD_NEXT, "ioctl"));
    va_list arguments;
    va_start(arguments, request);
    void* argument = va_arg(arguments, void*);
    va_end(arguments);
    return outside([&] { return next(fd, request, argument); });
}

extern "C" int poll(pollfd* fds, nfds_t count, int timeout) {
    static const auto next = reinterpret_cast<decltype(&poll)>(::dlsym(RTLD_NEXT, "poll"));
    return outside([&] { return next(fds, count, timeout); });
}

int main(int argc, char** argv) try {
    if (argc != 3) fail(Status::InvalidArgument, "usage: coral_cpu MODEL RUNS");
    measure(argv[1], std::stoi(argv[2]));
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
