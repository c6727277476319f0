#pragma once

#include <optional>
#include <stop_token>
#include <vector>

#include "lib/base/error.hpp"
#include "lib/tensor/tensor.hpp"

/// Input pipelines: a source (sources.hpp) followed by stages (stages.hpp).
///
/// A dataset has no cursor. Each element is a function of its position, and a stage mostly just maps positions to
/// those of its input. So skipping is free, shuffling needs no buffer, any number of threads can work at once without
/// disturbing the order, and a source writes straight into the memory where the element is wanted.
namespace tpud::dataset {

inline constexpr std::size_t most_components = 64;

/// What is known of a dataset before any of it is read.
struct Layout {
    /// Of a whole element.
    std::vector<TensorSpec> components;
    /// From this position on an element may be a short batch, with fewer rows in every component.
    std::optional<std::uint64_t> short_from;
    std::uint64_t size = 0;
    /// It repeats for ever. `size` is then merely more than anyone can read.
    bool endless = false;

    /// Whether any of the first `count` elements may be a short batch.
    bool short_within(std::uint64_t count) const { return short_from && *short_from < count; }
    /// The components, with an unknown first dimension if it varies.
    std::vector<TensorSpec> signature() const;
    std::size_t element_bytes() const;
};

/// An element that is wanted.
struct Pick {
    std::uint64_t index = 0;
    /// Its place in the Target.
    std::size_t slot = 0;
    /// Differs between the passes of a repeat, so that each is shuffled afresh.
    std::uint64_t pass = 0;
};

struct Target {
    /// For each component, an array that has a whole component's bytes for each slot.
    std::vector<MutableByteView> columns;
    std::stop_token stop;

    /// Throws `Cancelled` once a stop has been requested.
    void check_stop() const;
};

/// An element that did not fill its slot.
struct Shortfall {
    std::size_t slot = 0;
    /// It failed, and that takes its turn: the elements around it are unaffected.
    std::optional<Error> error;
    /// Otherwise it is a short batch, of this many rows.
    std::int64_t rows = 0;
};

using Shortfalls = std::vector<Shortfall>;

/// Immutable and thread-safe. Making one checks its arguments against its input, and throws `InvalidArgument`.
class Dataset {
public:
    virtual ~Dataset() = default;

    const Layout& layout() const { return layout_; }

    /// Writes the elements into their slots. Each index must be below the size. It uses `picks` as scratch space.
    /// Blocks, and throws only when it is stopped or out of memory.
    virtual Shortfalls read(std::span<Pick> picks, const Target& target) const = 0;

    /// The most memory that read() allocates for this many picks.
    virtual std::size_t working_bytes(std::size_t /*picks*/) const { return 0; }
    /// How many elements it takes in one read() to keep its threads busy.
    virtual std::size_t parallelism() const { return 1; }

protected:
    explicit Dataset(Layout layout);

private:
    Layout layout_;
};

using DatasetPtr = std::shared_ptr<const Dataset>;

}  // namespace tpud::dataset
