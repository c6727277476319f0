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
DatasetPtr reordered(DatasetPtr input, Layout layout, Redirect redirect) {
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
    Layout layout = input->layout();
    layout.size = std::min(count, layout.size);
    layout.endless = false;
    if (!layout.short_within(layout.size)) layout.short_from.reset();
    return reordered(std::move(input), std::move(layout), [](Pick&) {});
}

DatasetPtr skip(DatasetPtr input, std::uint64_t count) {
    Layout layout = input->layout();
    if (count >= layout.size) return take(std::move(input), 0);
    layout.size -= count;
    if (layout.short_from) *layout.short_from -= std::min(count, *layout.short_from);
    return reordered(std::move(input), std::move(layout), [count](Pick& pick) { pick.index += count; });
}

DatasetPtr repeat(DatasetPtr input, std::optional<std::uint64_t> count) {
    Layout layout = input->layout();
    const std::uint64_t period = layout.size;
    if (period == 0 || count == 0U) return take(std::move(input), 0);
    if (layout.endless) return input;

    constexpr std::uint64_t most = std::numeric_limits<std::uint64_t>::max();
    layout.endless = !count || *count > most / period;
    layout.size = layout.endless ? most : *count * period;
    return reordered(std::move(input), std::move(layout), [period](Pick& pick) {
        pick.pass = mix(pick.pass, pick.index / period);
        pick.index %= period;
    });
}

DatasetPtr shuffle(DatasetPtr input, const Shuffling& how) {
    Layout layout = input->layout();
    const std::uint64_t size = layout.size;
    if (how.window == 0U) fail(Status::InvalidArgument, "the buffer size must be at least 1");
    if (layout.endless && !how.window) {
        fail(Status::InvalidArgument, "an endless dataset needs a buffer size; or shuffle first, and then repeat");
    }
    const std::uint64_t window = how.window.value_or(size);
    if (layout.short_from) *layout.short_from -= *layout.short_from % window;
    return reordered(std::move(input), std::move(layout), [how, window, size](Pick& pick) {
        const std::uint64_t start = pick.index - pick.index % window;
        const std::uint64_t key = mix(mix(mix(0, how.seed), how.each_pass ? pick.pass : 0), start);
        pick.index = start + permute(pick.index - start, std::min(window, size - start), key);
    });
}

}  // namespace tpud::dataset
