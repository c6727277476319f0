#include <algorithm>
#include <map>

#include "lib/base/arithmetic.hpp"
#include "lib/dataset/stage.hpp"
#include "lib/dataset/stages.hpp"

namespace tpud::dataset {
namespace {

/// How many of the input's elements are asked for at once. It bounds memory, and the time between checks for a stop.
constexpr std::size_t stride = 4096;

/// A batch's slot is `size` of the input's slots end to end, so the input writes its rows in place.
class Batch final : public Stage {
public:
    Batch(DatasetPtr input, Layout layout, std::size_t size)
        : Stage(std::move(input), std::move(layout)), size_(size) {}

    Shortfalls read(std::span<Pick> picks, const Target& target) const override {
        std::map<std::size_t, Shortfall> by_slot;
        std::vector<Pick> rows;
        rows.reserve(rows_at_once(picks.size()));
        const auto read_rows = [&] {
            target.check_stop();
            for (Shortfall& row : input().read(rows, target)) {
                Shortfall& whole = by_slot[row.slot / size_];
                if (!whole.error) whole = {row.slot / size_, std::move(row.error)};
            }
            rows.clear();
        };

        // No limit on memory bounds a batch of empty rows, and there is nothing in them to read.
        const bool empty_rows = layout().element_bytes() == 0;
        for (const Pick& pick : picks) {
            const std::uint64_t first = pick.index * size_;
            const std::size_t count = std::min<std::uint64_t>(size_, input().layout().size - first);
            if (count < size_) by_slot[pick.slot] = {.slot = pick.slot, .rows = static_cast<std::int64_t>(count)};
            for (std::size_t row = 0; row < count && !empty_rows; ++row) {
                rows.push_back({first + row, pick.slot * size_ + row, pick.pass});
                if (rows.size() == stride) read_rows();
            }
        }
        if (!rows.empty()) read_rows();

        Shortfalls shortfalls;
        for (auto& [slot, shortfall] : by_slot) shortfalls.push_back(std::move(shortfall));
        return shortfalls;
    }

    std::size_t working_bytes(std::size_t picks) const override {
        return rows_at_once(picks) * sizeof(Pick) + input().working_bytes(rows_at_once(picks));
    }

    std::size_t parallelism() const override { return divide_up(input().parallelism(), size_); }

private:
    std::size_t rows_at_once(std::size_t picks) const { return std::min(stride, picks * std::min(stride, size_)); }

    std::size_t size_;
};

}  // namespace

DatasetPtr batch(DatasetPtr input, std::int64_t size, bool drop_remainder) {
    if (size < 1) fail(Status::InvalidArgument, "the batch size must be at least 1, not {}", size);
    Layout layout = input->layout();
    auto rows = static_cast<std::uint64_t>(size);
    if (layout.short_within(drop_remainder ? layout.size - layout.size % rows : layout.size)) {
        fail(Status::InvalidArgument,
             "an earlier batch leaves a short element, which cannot be stacked with the others: "
             "drop its remainder");
    }
    const bool ends_short = !drop_remainder && !layout.endless && layout.size % rows != 0;
    // A lone short batch needs no more room than it fills.
    if (ends_short) rows = std::min(rows, layout.size);
    layout.size = ends_short ? divide_up(layout.size, rows) : layout.size / rows;
    layout.short_from = ends_short ? std::optional(layout.size - 1) : std::nullopt;
    for (TensorSpec& spec : layout.components) spec.shape = spec.shape.stacked(static_cast<std::int64_t>(rows));
    return std::make_shared<Batch>(std::move(input), std::move(layout), rows);
}

}  // namespace tpud::dataset
