// The input is what a client sends to a whole daemon, which runs on a thread, with two simulated devices.
// Some bytes are not sent, but direct the client: see Cue. `$model` and the like stand for the latest such handle.

#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>
#include <thread>
#include <utility>

#include "daemon/daemon.hpp"
#include "lib/base/file.hpp"
#include "lib/base/time.hpp"
#include "lib/coral/folder.hpp"
#include "tests/fuzz/conversation.hpp"

namespace tpud::fuzz {
namespace {

enum Cue : char {
    /// The daemon reads what has been written so far, and gets a moment to answer it.
    Cut = 1,
    /// These pass a descriptor with the next bytes.
    PassModel,
    PassNpy,
    /// Enough spaces to have a message parsed off the loop. Twice is over the limit.
    Pad,
};

/// Some calls wait for others. It only sets the pace: no check depends on it.
constexpr Duration moment = 4ms;

/// Limits that a short input can reach.
Config small_config() {
    return {.socket = scratch_folder() + "/socket",
            .simulate = 2,
            .sim_time_scale = 0,
            .auto_initialize = true,
            .limits = {.message_bytes = 64 * KiB,
                       .nesting = 16,
                       .batch_length = 8,
                       .reply_bytes = 256 * KiB,
                       .waiting_runs = 4,
                       .iterators = 2,
                       .pool_threads = 4,
                       .user_threads = 8,
                       .groups = 2,
                       .user_memory_bytes = 16 * MiB,
                       .handle_expiry_seconds = 0.002}};
}

bool is_ready(const UniqueFd& socket, short event, Duration patience) {
    pollfd state{.fd = socket.get(), .events = event};
    return ::poll(&state, 1, static_cast<int>(patience / 1ms)) > 0;
}

/// Empty once the daemon has closed the connection.
std::string receive(const UniqueFd& socket) {
    static std::array<char, 64 * KiB> buffer;
    try {
        while (true) {
            if (const auto received = rpc::receive_some(socket.get(), buffer)) return {buffer.data(), received->size};
            is_ready(socket, POLLIN, 1s);
        }
    } catch (const Error&) {
        return {};
    }
}

/// How many bytes were taken. A closed connection takes them all.
std::size_t send(const UniqueFd& socket, std::string_view bytes, std::span<const int> descriptors = {}) try {
    return rpc::send_some(socket.get(), bytes, descriptors);
} catch (const Error&) {
    return bytes.size();
}

class RunningDaemon {
public:
    explicit RunningDaemon(const Config& config) : thread_(run, std::cref(config)) {
        while (!accepts([&] { bystander_ = rpc::connect_socket(config.socket); })) std::this_thread::sleep_for(200us);
        catch_up();
    }

    ~RunningDaemon() {
        std::raise(SIGTERM);
        thread_.join();
    }

    /// Whatever one client does, another is answered. By then the loop has seen what the first one wrote.
    void catch_up() const {
        send(bystander_, R"({"jsonrpc":"2.0","id":1,"method":"status"})");
        receive(bystander_);
    }

private:
    static void run(const Config& config) {
        // A thread inherits this, so a dataset's has its name even before it has had a turn to run.
        ::pthread_setname_np(::pthread_self(), "dataset");
        run_daemon(config);
    }

    std::thread thread_;
    UniqueFd bystander_;
};

class Client {
public:
    Client(const RunningDaemon& daemon, const Config& config)
        : daemon_(daemon), conversation_(config.limits), socket_(rpc::connect_socket(config.socket)) {}

    void play(std::string_view input) {
        static const Bytes model = read_file(FUZZ_FILES "/plain_edgetpu.tflite", MiB);
        static const Bytes npy = read_file(FUZZ_FILES "/rows.npy", MiB);
        for (const char byte : input) {
            switch (byte) {
            case Cut:
                write();
                daemon_.catch_up();
                await_answers();
                break;
            case PassModel: files_.push_back(sealed_file(model)); break;
            case PassNpy: files_.push_back(sealed_file(npy)); break;
            case Pad: unsent_.append(32 * KiB, ' '); break;
            default: unsent_ += byte;
            }
        }
        write();
        conversation_.finish();
        ::shutdown(socket_.get(), SHUT_WR);
        daemon_.catch_up();
        while (read_within(moment)) {
        }
        if (closed_) conversation_.check_all_answered();
    }

private:
    void write() {
        const std::string text = conversation_.with_handles(std::exchange(unsent_, {}));
        conversation_.sent(text);
        std::vector<int> descriptors;
        for (const UniqueFd& file : files_) {
            if (descriptors.size() < rpc::max_descriptors_per_message) descriptors.push_back(file.get());
        }
        for (std::string_view rest = text; !rest.empty();) {
            const std::size_t taken = send(socket_, rest, descriptors);
            rest.remove_prefix(taken);
            if (taken > 0) descriptors.clear();
            if (taken == 0) read_within(1ms);
        }
        files_.clear();
    }

    void await_answers() {
        while (conversation_.unanswered() > left_waiting_ && read_within(moment)) {
        }
        left_waiting_ = conversation_.unanswered();
    }

    bool read_within(Duration patience) {
        if (closed_ || !is_ready(socket_, POLLIN, patience)) return false;
        const std::string bytes = receive(socket_);
        conversation_.received(bytes);
        closed_ = bytes.empty();
        return !closed_;
    }

    const RunningDaemon& daemon_;
    Conversation conversation_;
    UniqueFd socket_;
    bool closed_ = false;
    std::string unsent_;
    std::vector<UniqueFd> files_;
    std::size_t left_waiting_ = 0;
};

void eventually(const auto& holds, std::string_view rule) {
    for (const Instant limit = now() + 40s; !holds(); std::this_thread::sleep_for(500us)) require(now() < limit, rule);
}

std::size_t open_descriptors() { return coral::names_in("/proc/self/fd").size(); }

/// The event loop counts as one.
std::ptrdiff_t dataset_threads() {
    return std::ranges::count_if(coral::names_in("/proc/self/task"), [](const std::string& task) {
        Bytes name;
        accepts([&] { name = read_file(fmt::format("/proc/self/task/{}/comm", task), KiB); });
        return text_of(name) == "dataset\n";
    });
}

}  // namespace

void test_one(ByteView input) {
    static const Config config = small_config();
    const bool iterates = text_of(input).find("$iterator") != std::string_view::npos;
    const std::ptrdiff_t threads_at_rest = iterates ? dataset_threads() + 1 : 0;
    const std::size_t descriptors_before = open_descriptors();
    {
        const RunningDaemon daemon(config);
        Client(daemon, config).play(text_of(input));
        // A daemon that stops leaves its datasets to the end of the process, lest a slow disk hold it up. So they
        // have to expire first.
        if (iterates) eventually([&] { return dataset_threads() <= threads_at_rest; }, "an idle dataset's threads end");
    }
    if (!iterates) eventually([&] { return open_descriptors() <= descriptors_before; }, "every descriptor is closed");
}

}  // namespace tpud::fuzz
