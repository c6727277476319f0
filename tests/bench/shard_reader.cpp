// Reads every byte of some records, and prints their number and the sum of their 64-bit words.
//
//     shard_reader shard ITERATOR INCARNATION SHARD MOST_PER_CALL
//     shard_reader file PATH RECORD_BYTES PASSES                    with no daemon, for comparison

#include <cstdio>

#include "lib/base/file.hpp"
#include "lib/client/iterator.hpp"
#include "lib/tensor/element.hpp"

namespace tpud {
namespace {

constexpr std::size_t calls_in_flight = 4;

struct Tally {
    std::size_t records = 0;
    std::uint64_t sum = 0;

    void add(std::size_t count, ByteView bytes) {
        // In independent lanes, so that memory sets the pace.
        constexpr std::size_t lanes = 16;
        std::array<std::uint64_t, lanes> sums{};
        const std::size_t words = bytes.size() / sizeof sum;
        std::size_t i = 0;
        for (; i + lanes <= words; i += lanes) {
            for (std::size_t lane = 0; lane < lanes; ++lane)
                sums[lane] += element::load<std::uint64_t>(bytes, i + lane);
        }
        for (; i < words; ++i) sum += element::load<std::uint64_t>(bytes, i);
        for (const std::uint64_t lane : sums) sum += lane;
        records += count;
    }
};

Tally read_shard(const client::Incarnation& incarnation, std::size_t shard, std::size_t most) {
    client::Client client;
    client::TensorChannel channel(client);
    client::ShardReader reader(channel, incarnation, shard);
    Tally tally;
    std::deque<client::CallId> calls;
    while (true) {
        while (calls.size() < calls_in_flight) calls.push_back(reader.start(most));
        const auto components = reader.finish(calls.front());
        calls.pop_front();
        if (!components) return tally;
        tally.add(static_cast<std::size_t>(components->front().spec.shape[0]), components->front().bytes);
    }
}

Tally read_directly(const std::string& path, std::size_t record_bytes, std::size_t passes) {
    const UniqueFd file = open_for_reading(path);
    Bytes buffer(std::max<std::size_t>(256 * KiB / record_bytes, 1) * record_bytes);
    Tally tally;
    for (std::size_t pass = 0; pass < passes; ++pass) {
        for (off_t offset = 0;;) {
            const ssize_t got = ::pread(file.get(), buffer.data(), buffer.size(), offset);
            if (got < 0) fail_errno("cannot read {}", path);
            if (got == 0) break;
            tally.add(static_cast<std::size_t>(got) / record_bytes, {buffer.data(), static_cast<std::size_t>(got)});
            offset += got;
        }
    }
    return tally;
}

}  // namespace
}  // namespace tpud

int main(int argc, char** argv) try {
    const std::vector<std::string> words(argv + 1, argv + argc);
    const auto number = [&](std::size_t place) { return std::stoul(words.at(place)); };
    const tpud::Tally tally = words.at(0) == "shard"
                                  ? tpud::read_shard({words.at(1), std::stol(words.at(2))}, number(3), number(4))
                                  : tpud::read_directly(words.at(1), number(2), number(3));
    fmt::print("{} {}\n", tally.records, tally.sum);
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "shard_reader: %s\n", error.what());
    return 1;
}
