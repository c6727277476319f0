// Round trips on a Unix socket that carries lines, and the least that a server could do for them.
//
//     line_load serve SOCKET                        sends back whatever it reads, until it is killed
//     line_load drive SOCKET CLIENTS SECONDS LINE   prints round trips a second, and their median in µs

#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstdio>

#include "lib/base/error.hpp"
#include "lib/base/time.hpp"
#include "lib/rpc/socket.hpp"

namespace tpud {
namespace {

class Poller {
public:
    void add(int fd) const {
        epoll_event interest{.events = EPOLLIN, .data = {.fd = fd}};
        if (::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &interest) != 0) fail_errno("cannot watch a socket");
    }

    std::span<const epoll_event> wait() {
        const int count = ::epoll_wait(epoll_.get(), ready_.data(), static_cast<int>(ready_.size()), -1);
        return {ready_.data(), static_cast<std::size_t>(std::max(count, 0))};
    }

private:
    UniqueFd epoll_{::epoll_create1(EPOLL_CLOEXEC)};
    std::array<epoll_event, 128> ready_{};
};

[[noreturn]] void serve(const std::string& path) {
    const UniqueFd listener = rpc::bind_socket(path);
    ::listen(listener.get(), SOMAXCONN);
    Poller poller;
    poller.add(listener.get());
    std::puts("listening");
    std::fflush(stdout);
    for (std::array<char, 4096> bytes{};;) {
        for (const epoll_event& event : poller.wait()) {
            const int fd = event.data.fd;
            if (fd == listener.get()) {
                poller.add(::accept(fd, nullptr, nullptr));
            } else if (const ssize_t size = ::read(fd, bytes.data(), bytes.size()); size > 0) {
                ::send(fd, bytes.data(), static_cast<std::size_t>(size), MSG_NOSIGNAL);
            } else {
                ::close(fd);
            }
        }
    }
}

void drive(const std::string& path, int clients, Duration length, const std::string& line) {
    Poller poller;
    std::vector<UniqueFd> sockets;
    for (int i = 0; i < clients; ++i) poller.add(sockets.emplace_back(rpc::connect_socket(path)).get());

    std::vector<Instant> asked_at(static_cast<std::size_t>(sockets.back().get()) + 1);
    const auto ask = [&](int fd) {
        asked_at[fd] = now();
        if (::write(fd, line.data(), line.size()) != std::ssize(line)) fail_errno("cannot send");
    };
    const Instant start = now();
    for (const UniqueFd& socket : sockets) ask(socket.get());

    std::vector<Duration> trips;
    for (std::array<char, 4096> bytes{}; now() - start < length;) {
        for (const epoll_event& event : poller.wait()) {
            const ssize_t size = ::read(event.data.fd, bytes.data(), bytes.size());
            const std::string_view reply(bytes.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
            if (!reply.ends_with('\n') || reply.find("\"error\"") != std::string_view::npos)
                fail(Status::Internal, "bad reply: {}", reply);
            trips.push_back(now() - asked_at[event.data.fd]);
            ask(event.data.fd);
        }
    }
    const double seconds = to_seconds(now() - start);
    std::ranges::sort(trips);
    std::printf("%f %f\n", static_cast<double>(trips.size()) / seconds, to_seconds(trips.at(trips.size() / 2)) * 1e6);
}

}  // namespace
}  // namespace tpud

int main(int argc, char** argv) try {
    const std::vector<std::string> words(argv, argv + argc);
    if (words.at(1) == "serve") tpud::serve(words.at(2));
    tpud::drive(words.at(2), std::stoi(words.at(3)), tpud::from_seconds(std::stod(words.at(4))), words.at(5) + '\n');
} catch (const std::exception& error) {
    std::fprintf(stderr, "line_load: %s\n", error.what());
    return 1;
}
