#include "lib/tensor/convert.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "lib/dataset/stage.hpp"
#include "lib/dataset/stages.hpp"

namespace tpud::dataset {
namespace {

/// Changes the type of some components. The input is read into scratch space, and converted from there into place.
class Converted final : public Stage {
public:
    using Convert = std::function<void(const Tensor& from, MutableByteView to)>;

    Converted(const DatasetPtr& input, DType dtype, std::optional<std::size_t> component, Convert convert)
        : Stage(input, retyped(input->layout(), dtype, component)),
          component_(component),
          convert_(std::move(convert)) {}

    Shortfalls read(std::span<Pick> picks, const Target& target) const override {
        const std::vector<TensorSpec>& specs = input().layout().components;
        // Zeroed, because the rows that a shortfall leaves unwritten are converted along with the others.
        std::vector<Bytes> scratch;
        scratch.reserve(specs.size());
        for (const TensorSpec& spec : specs) scratch.emplace_back(picks.size() * spec.byte_size());
        std::vector<std::size_t> slots(picks.size());
        for (std::size_t i = 0; i < picks.size(); ++i) slots[i] = std::exchange(picks[i].slot, i);

        Shortfalls shortfalls = input().read(picks, {{scratch.begin(), scratch.end()}, target.stop});
        for (Shortfall& shortfall : shortfalls) shortfall.slot = slots[shortfall.slot];

        for (std::size_t c = 0; c < specs.size(); ++c) {
            const std::size_t from_bytes = specs[c].byte_size();
            const std::size_t to_bytes = layout().components[c].byte_size();
            Tensor from{specs[c]};
            for (std::size_t i = 0; i < slots.size(); ++i) {
                target.check_stop();
                from.bytes = ByteView(scratch[c]).subspan(i * from_bytes, from_bytes);
                const MutableByteView to = target.columns[c].subspan(slots[i] * to_bytes, to_bytes);
                if (component_.value_or(c) == c) {
                    convert_(from, to);
                } else {
                    copy_bytes(from.bytes, to);
                }
            }
        }
        return shortfalls;
    }

    std::size_t working_bytes(std::size_t picks) const override {
        return picks * (input().layout().element_bytes() + sizeof(std::size_t)) + input().working_bytes(picks);
    }

private:
    static Layout retyped(Layout layout, DType dtype, std::optional<std::size_t> component) {
        if (component >= layout.components.size()) {
            fail(Status::InvalidArgument, "there is no component {}: the last is {}", *component,
                 layout.components.size() - 1);
        }
        for (std::size_t c = 0; c < layout.components.size(); ++c) {
            if (component.value_or(c) == c) layout.components[c].dtype = dtype;
        }
        return layout;
    }

    std::optional<std::size_t> component_;
    Convert convert_;
};

}  // namespace

DatasetPtr cast(const DatasetPtr& input, DType dtype, std::optional<std::size_t> component) {
    return std::make_shared<Converted>(input, dtype, component,
                                       [=](const Tensor& from, MutableByteView to) { cast_into(from, dtype, to); });
}

DatasetPtr quantize(const DatasetPtr& input, DType dtype, Quantization quantization,
                    std::optional<std::size_t> component) {
    const auto convert = [=](const Tensor& from, MutableByteView to) { quantize_into(from, dtype, quantization, to); };
    convert({{DType::Float32, {0}}}, {});  // Bad arguments are refused now, not at the first element.
    return std::make_shared<Converted>(input, dtype, component, convert);
}

}  // namespace tpud::dataset
