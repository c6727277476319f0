#include "lib/dataset/dataset.hpp"

namespace tpud::dataset {
namespace {

/// Small enough that no sum over components, picks and stages overflows.
constexpr std::size_t most_component_bytes = 4096 * MiB;

}  // namespace

std::vector<TensorSpec> Layout::signature() const {
    std::vector<TensorSpec> specs = components;
    if (short_within(size)) {
        for (TensorSpec& spec : specs) spec.shape = spec.shape.row().stacked(Shape::unknown);
    }
    return specs;
}

std::size_t Layout::element_bytes() const {
    std::size_t bytes = 0;
    for (const TensorSpec& spec : components) bytes += spec.byte_size();
    return bytes;
}

void Target::check_stop() const {
    if (stop.stop_requested()) fail(Status::Cancelled, "reading the dataset was cancelled");
}

Dataset::Dataset(Layout layout) : layout_(std::move(layout)) {
    if (layout_.components.empty() || layout_.components.size() > most_components) {
        fail(Status::InvalidArgument, "an element must have from 1 to {} components, not {}", most_components,
             layout_.components.size());
    }
    for (const TensorSpec& spec : layout_.components) {
        if (spec.byte_size() > most_component_bytes) {
            fail(Status::InvalidArgument, "an element of {} is over the limit of {} bytes", to_string(spec),
                 most_component_bytes);
        }
    }
}

}  // namespace tpud::dataset
