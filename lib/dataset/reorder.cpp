#include <algorithm>
#include <bit>
#include <limits>

#include "lib/dataset/stage.hpp"
#include "lib/dataset/stages.hpp"

namespace tpud::dataset {
namespace {

/// Passes elements on untouched. `redirect` turns a pick of ours into one of the input's.
template <typename Redirect>
class Reordered final : public Stage {
public:
    Reordered(DatasetPtr input, Layout layout, Redirect redirect)
        : Stage(std::move(input), std::move(layout)), redirect_(redirect) {}

    Shortfalls read(std::span<Pick> picks, const Target& target) const override {
        std::ranges::for_each(picks, redirect_);
        return input().read(picks, target);
    }

private:
    Redirect redirect_;
};

template <typename Redirect>
DatasetPtr reordered(DatasetPtr input, std::uint64_t size, bool endless, Redirect redirect) {
    Layout layout = input->layout();
    layout.size = size;
    layout.endless = endless;
    return std::make_shared<Reordered<Redirect>>(std::move(input), std::move(layout), redirect);
}

/// A hash of two numbers, by SplitMix64's finaliser. Seeded orders depend on it, so it must not change.
std::uint64_t mix(std::uint64_t key, std::uint64_t value) {
    std::uint64_t bits = key + (value + 1) * 0x9e37'79b9'7f4a'7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58'476d'1ce4'e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d0'49bb'1331'11eb;
    return bits ^ (bits >> 31);
}

/// Where a random permutation of [0, size) sends `index`. A Feistel network permutes a range a little larger, and is
/// applied again until the result falls inside.
std::uint64_t permute(std::uint64_t index, std::uint64_t size, std::uint64_t key) {
    constexpr std::uint64_t rounds = 8;
    constexpr std::uint64_t fewest_bits = 3;  // With fewer, some orders are visibly likelier than others.
    const std::uint64_t half = std::max<std::uint64_t>(fewest_bits, (std::bit_width(size) + 1) / 2);
    const std::uint64_t mask = (std::uint64_t{1} << half) - 1;
    do {
        for (std::uint64_t round = 0; round < rounds; ++round) {
            const std::uint64_t low = index & mask;
            index = (low << half) | (((index >> half) ^ mix(key, low * rounds + round)) & mask);
        }
    } while (index >= size);
    return index;
}

}  // namespace

DatasetPtr take(DatasetPtr input, std::uint64_t count) {
    const std::uint64_t size = std::min(count, input->layout().size);
    return reordered(std::move(input), size, false, [](Pick&) {});
}

DatasetPtr skip(DatasetPtr input, std::uint64_t count) {
    const Layout& from = input->layout();
    return reordered(std::move(input), from.size - std::min(count, from.size), from.endless,
                     [count](Pick& pick) { pick.index += count; });
}

DatasetPtr repeat(DatasetPtr input, std::optional<std::uint64_t> count) {
    const std::uint64_t period = input->layout().size;
    if (period == 0 || count == 0U) return take(std::move(input), 0);
    if (input->layout().endless) return input;

    std::uint64_t size = std::numeric_limits<std::uint64_t>::max();
    const bool endless = !count || *count > size / period;
    if (!endless) size = *count * period;
    return reordered(std::move(input), size, endless, [period](Pick& pick) {
        pick.pass = mix(pick.pass, pick.index / period);
        pick.index %= period;
    });
}

DatasetPtr shuffle(DatasetPtr input, const Shuffling& how) {
    const Layout& from = input->layout();
    if (how.window == 0U) fail(Status::InvalidArgument, "the buffer size must be at least 1");
    if (from.endless && !how.window) {
        fail(Status::InvalidArgument, "an endless dataset needs a buffer size; or shuffle first, and then repeat");
    }
    const std::uint64_t window = how.window.value_or(from.size);
    return reordered(std::move(input), from.size, from.endless, [how, window, size = from.size](Pick& pick) {
        const std::uint64_t start = pick.index - pick.index % window;
        const std::uint64_t key = mix(mix(mix(0, how.seed), how.each_pass ? pick.pass : 0), start);
        pick.index = start + permute(pick.index - start, std::min(window, size - start), key);
    });
}

}  // namespace tpud::dataset
