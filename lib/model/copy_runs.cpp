#include "lib/model/copy_runs.hpp"

#include <algorithm>
#include <utility>

#include "lib/base/error.hpp"
#include "lib/model/schema.hpp"

namespace tpud::model {
namespace {

using Numbers = std::vector<std::int32_t>;

/// A run whose numbers come from the file, and are yet to be checked. None is negative or can overflow.
struct Stretches {
    std::size_t offset;
    std::size_t size;
    std::size_t count = 1;
    std::size_t stride = 0;
};

/// Checks runs, and joins each to the one before where it can.
class RunList {
public:
    explicit RunList(const Layer& layer) : raw_bytes_(layer.padded_bytes()) {}

    void add(Stretches next) {
        if (next.offset > raw_bytes_ || next.size > raw_bytes_ - next.offset ||
            (next.count > 1 && next.stride > (raw_bytes_ - next.offset - next.size) / (next.count - 1))) {
            fail(Status::InvalidArgument, "its layout reaches outside its {} bytes", raw_bytes_);
        }
        if (next.count == 1 || next.stride == next.size) next = {next.offset, next.size * next.count};
        const CopyRun run{static_cast<std::uint32_t>(next.offset), static_cast<std::uint32_t>(next.size),
                          static_cast<std::uint32_t>(next.count), static_cast<std::uint32_t>(next.stride)};
        if (runs_.empty() || !extend(runs_.back(), run)) runs_.push_back(run);
    }

    std::vector<CopyRun> take() && { return std::move(runs_); }

private:
    static bool extend(CopyRun& last, const CopyRun& next) {
        if (last.count == 1 && next.count == 1 && last.end() == next.offset) {
            last.size += next.size;
            return true;
        }
        if (last.size == next.size && last.stride == next.stride && last.count > 1 &&
            last.offset + std::size_t{last.count} * last.stride == next.offset) {
            last.count += next.count;
            return true;
        }
        return false;
    }

    std::size_t raw_bytes_;
    std::vector<CopyRun> runs_;
};

std::size_t entry(const Numbers& numbers, std::size_t index, std::string_view what) {
    if (index >= numbers.size()) fail(Status::InvalidArgument, "its layout has no {} {}", what, index);
    if (numbers[index] < 0) fail(Status::InvalidArgument, "its layout has a negative {}", what);
    return static_cast<std::size_t>(numbers[index]);
}

/// Neighbouring columns that are in one tile and evenly spaced. Offsets are in elements.
struct Columns {
    std::size_t tile;
    std::size_t row_size;
    std::size_t offset;
    std::size_t count = 1;
    std::size_t stride = 0;
};

std::vector<Columns> group_columns(const Table& tiling, std::size_t width, Budget& budget) {
    const auto tiles = tiling.values<std::int32_t>(schema::tiling::x_tile);
    const auto row_sizes = tiling.values<std::int32_t>(schema::tiling::x_row_size);
    const auto offsets = tiling.values<std::int32_t>(schema::tiling::x_offset);
    std::vector<Columns> groups;
    for (std::size_t x = 0; x < width; ++x) {
        const Columns next{entry(tiles, x, "tile for column"), entry(row_sizes, x, "row size for column"),
                           entry(offsets, x, "offset for column")};
        Columns* last = groups.empty() ? nullptr : &groups.back();
        if (last != nullptr && last->tile == next.tile && last->row_size == next.row_size &&
            next.offset > last->offset &&
            (last->count == 1 || next.offset == last->offset + last->count * last->stride)) {
            last->stride = (next.offset - last->offset) / last->count++;
        } else {
            budget.spend(sizeof(Columns));
            groups.push_back(next);
        }
    }
    return groups;
}

void add_tiles(RunList& runs, const Layer& layer, const Table& tiling, Budget& budget) {
    const std::vector<Columns> groups = group_columns(tiling, layer.x, budget);
    const auto y_tiles = tiling.values<std::int32_t>(schema::tiling::y_tile);
    const auto y_locals = tiling.values<std::int32_t>(schema::tiling::y_local);
    const auto tile_offsets = tiling.values<std::int32_t>(schema::tiling::tile_offset);
    const std::size_t element = layer.element_bytes();
    budget.spend(layer.y * groups.size() * sizeof(CopyRun));
    for (std::size_t y = 0; y < layer.y; ++y) {
        const std::size_t y_tile = entry(y_tiles, y, "tile for row");
        const std::size_t y_local = entry(y_locals, y, "place in its tile for row");
        for (const Columns& columns : groups) {
            const std::size_t first = entry(tile_offsets, y_tile + columns.tile, "offset for tile") +
                                      y_local * columns.row_size + columns.offset;
            runs.add({std::min(first, max_working_bytes) * element, layer.z * element, columns.count,
                      columns.stride * element});
        }
    }
}

/// One line of a slice along the innermost axis, and the element of the tensor at which it starts.
struct Line {
    std::size_t destination;
    Stretches source;
};

void add_lines(std::vector<Line>& lines, const Layer& layer, const Table& slice, std::size_t offset, Budget& budget) {
    const auto box = slice.table(schema::slice::shape).values<Interval>(schema::shape::dimensions);
    const auto strides = slice.values<std::int32_t>(schema::slice::strides);
    const auto inside = [](Interval part, Interval whole) {
        return whole.first <= part.first && part.first <= part.last && part.last <= whole.last;
    };
    if (box.empty() || !std::ranges::equal(box, layer.box, inside)) {
        fail(Status::InvalidArgument, "its layout has a slice outside its shape");
    }

    const std::size_t element = layer.element_bytes();
    const std::size_t inner = box.size() - 1;
    const auto length = [](Interval axis) { return static_cast<std::size_t>(axis.length()); };
    std::size_t count = 1;
    for (std::size_t axis = 0; axis < inner; ++axis) count *= length(box[axis]);
    budget.spend(count * sizeof(Line));

    for (std::size_t number = 0; number < count; ++number) {
        Line line{0, {offset, element, length(box[inner]), entry(strides, inner, "stride for axis") * element}};
        std::size_t rest = number * length(box[inner]);
        std::size_t packed_stride = 1;
        for (std::size_t axis = box.size(); axis-- > 0;) {
            const std::size_t position = rest % length(box[axis]);
            rest /= length(box[axis]);
            line.source.offset += position * entry(strides, axis, "stride for axis") * element;
            line.destination +=
                (static_cast<std::size_t>(box[axis].first - layer.box[axis].first) + position) * packed_stride;
            packed_stride *= length(layer.box[axis]);
        }
        lines.push_back(line);
    }
}

void add_slices(RunList& runs, const Layer& layer, const Table& shape_info, Budget& budget) {
    const auto offsets = shape_info.values<std::int32_t>(schema::shape_info::slice_offsets);
    std::vector<Line> lines;
    for (std::size_t i = 0; const Table& slice : shape_info.tables(schema::shape_info::slices)) {
        add_lines(lines, layer, slice, entry(offsets, i++, "offset for slice"), budget);
    }
    std::ranges::sort(lines, {}, &Line::destination);
    std::size_t filled = 0;
    for (const Line& line : lines) {
        if (line.destination != filled) fail(Status::InvalidArgument, "its layout's slices overlap or leave a gap");
        runs.add(line.source);
        filled += line.source.count;
    }
    if (filled != layer.info.spec.shape.elements()) fail(Status::InvalidArgument, "its layout's slices leave a gap");
}

}  // namespace

std::vector<CopyRun> copy_runs(const Layer& layer, Budget& budget) {
    const Table body = layer.table.table(schema::layer::body);
    const Table shape_info = body.table(schema::output_layer::shape_info);
    const Shape cube{static_cast<std::int64_t>(layer.y), static_cast<std::int64_t>(layer.x),
                     static_cast<std::int64_t>(layer.z)};
    RunList runs(layer);
    if (shape_info && layer.pieces == 1) {
        add_slices(runs, layer, shape_info, budget);
    } else if (cube.elements() * layer.element_bytes() != layer.piece_bytes) {
        fail(Status::InvalidArgument, "it is {}, but is laid out as {}", to_string(layer.info.spec), to_string(cube));
    } else if (layer.y == 1 && layer.x == 1) {
        runs.add({0, layer.piece_bytes, layer.pieces, layer.padded_piece_bytes});
    } else if (layer.pieces == 1) {
        add_tiles(runs, layer, body.table(schema::output_layer::tiling), budget);
    } else {
        fail(Status::Unimplemented, "it is tiled and is executed {} times, which is not supported", layer.pieces);
    }
    return std::move(runs).take();
}

}  // namespace tpud::model
