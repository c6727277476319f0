// One member of a broadcast group. Usage: broadcast_member RANK MEMBERS BYTES ROUNDS
// Rank 0 sends, and prints the microseconds for a round. The others read a byte of every page.

#include <algorithm>
#include <cstdio>

#include "lib/client/broadcast.hpp"

namespace tpud {
namespace {

constexpr std::size_t page = 4 * KiB;
constexpr int warm_up_rounds = 4;

void check_every_page(ByteView bytes, int round) {
    std::size_t sum = 0;
    for (std::size_t offset = 0; offset < bytes.size(); offset += page) sum += bytes[offset];
    if (sum != bytes.size() / page || bytes[1] != static_cast<std::uint8_t>(round)) {
        fail(Status::Internal, "round {} brought the wrong bytes", round);
    }
}

void take_part(int rank, int members, std::int64_t bytes, int rounds) {
    client::Client client;
    client::TensorChannel channel(client);
    client::BroadcastGroup group(channel, {.device = fmt::format("sim{}", rank), .group_size = members});
    const TensorSpec spec{DType::Uint8, {bytes}};
    // A send ends only when everyone has read the round before, so N sends span N rounds of reading.
    if (rank != 0) {
        for (int round = -warm_up_rounds; round < rounds; ++round) {
            check_every_page(group.receive(0, spec).bytes, round);
        }
        return;
    }
    const memory::BlankTensor input = channel.allocate(spec);
    std::ranges::fill(input.bytes, 1);
    Instant began;
    for (int round = -warm_up_rounds; round < rounds; ++round) {
        if (round == 0) began = now();
        input.bytes[1] = static_cast<std::uint8_t>(round);
        group.send(0, input.tensor);
    }
    fmt::print("{}\n", to_seconds(now() - began) * 1e6 / rounds);
    group.release();
}

}  // namespace
}  // namespace tpud

int main(int argc, char** argv) try {
    const std::vector<std::string> words(argv + 1, argv + argc);
    tpud::take_part(std::stoi(words.at(0)), std::stoi(words.at(1)), std::stol(words.at(2)), std::stoi(words.at(3)));
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "broadcast_member: %s\n", error.what());
    return 1;
}
