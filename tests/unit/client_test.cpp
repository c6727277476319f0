#include "lib/client/client.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "lib/client/tensor_channel.hpp"
#include "tests/unit/refusal.hpp"

using namespace tpud;
using namespace tpud::client;

namespace {

/// A client, and the daemon's end of its connection, which says only what a test tells it to.
struct Conversation {
    std::optional<Client> client;
    UniqueFd daemon;

    Conversation() {
        const std::string path = std::filesystem::temp_directory_path() / fmt::format("client-{}.sock", ::getpid());
        const UniqueFd listener = rpc::bind_socket(path);
        REQUIRE(::listen(listener.get(), 1) == 0);
        client.emplace(path);
        daemon = UniqueFd(::accept(listener.get(), nullptr, nullptr));
        std::filesystem::remove(path);
    }

    void answer(int id, int fd) const {
        const std::string line = fmt::format(R"({{"id":{0},"result":{{"call":{0}}},"fds":1}})", id) + '\n';
        REQUIRE(rpc::send_some(daemon.get(), line, {&fd, 1}) == line.size());
    }

    /// Answers with the writing end of a pipe. Returns the reading end, which shows when the client has closed it.
    UniqueFd answer(int id) const {
        std::array<int, 2> ends{};
        REQUIRE(::pipe2(ends.data(), O_NONBLOCK) == 0);
        UniqueFd reading(ends[0]);
        const UniqueFd writing(ends[1]);
        answer(id, writing.get());
        return reading;
    }

    std::string heard() const {
        std::array<char, 4096> text{};
        return {text.data(), rpc::receive_some(daemon.get(), text).value().size};
    }
};

bool closed(const UniqueFd& reading_end) {
    char byte = 0;
    return ::read(reading_end.get(), &byte, 1) == 0;
}

}  // namespace

TEST_CASE_FIXTURE(Conversation, "a late reply to call() is dropped, with its descriptors") {
    CHECK_REFUSED(client->call({"first"}, 0s), "did not answer");
    const UniqueFd late = answer(1);
    const UniqueFd timely = answer(2);

    const Reply reply = client->call({"second"});

    CHECK(reply.result["call"].integer() == 2);
    CHECK(closed(late));
    CHECK_FALSE(closed(timely));
}

TEST_CASE_FIXTURE(Conversation, "a call that was sent can be waited for again") {
    const CallId id = client->send({"slow"});
    CHECK_REFUSED(client->wait(id, 0s), "did not answer");
    answer(1);

    CHECK(client->wait(id).result["call"].integer() == 1);
}

TEST_CASE_FIXTURE(Conversation, "a shared result that outlives its channel keeps its bytes, and gives back its lease") {
    std::size_t size = 0;
    SUBCASE("small") { size = 1000; }
    SUBCASE("large") { size = 10'000; }
    const memory::Segment pool(256 * KiB);
    std::ranges::fill(pool.mapping().bytes(), 1);
    answer(1, pool.fd());

    const Tensor result = TensorChannel(*client).receive(JsonView::parse(
        fmt::format(R"({{"dtype":"uint8","shape":[{}],"memory":"pool","offset":4000,"lease":"mine"}})", size)));
    std::ranges::fill(pool.mapping().bytes(), 2);

    CHECK(std::ranges::count(result.bytes, 1) == size);
    CHECK(heard().find(R"("memory.release","params":{"leases":["mine"]})") != std::string::npos);
}
