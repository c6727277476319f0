#include <algorithm>

#include "lib/dataset/sources.hpp"
#include "lib/tensor/element.hpp"

namespace tpud::dataset {
namespace {

/// Its arithmetic is unsigned, and so exact even for a range that spans all of int64.
class Range final : public Dataset {
public:
    Range(std::uint64_t start, std::uint64_t step, std::uint64_t size)
        : Dataset({.components = {{DType::Int64, {}}}, .size = size}), start_(start), step_(step) {}

    Shortfalls read(std::span<Pick> picks, const Target& target) const override {
        for (const Pick& pick : picks) element::store(target.columns[0], pick.slot, start_ + pick.index * step_);
        return {};
    }

private:
    std::uint64_t start_;
    std::uint64_t step_;
};

class TensorSlices final : public Dataset {
public:
    explicit TensorSlices(std::vector<Tensor> tensors) : Dataset(sliced(tensors)), tensors_(std::move(tensors)) {}

    Shortfalls read(std::span<Pick> picks, const Target& target) const override {
        for (std::size_t c = 0; c < tensors_.size(); ++c) {
            const std::size_t bytes = layout().components[c].byte_size();
            for (const Pick& pick : picks) {
                std::copy_n(tensors_[c].bytes.data() + pick.index * bytes, bytes,
                            target.columns[c].data() + pick.slot * bytes);
            }
        }
        return {};
    }

private:
    static Layout sliced(const std::vector<Tensor>& tensors) {
        Layout layout;
        for (const Tensor& tensor : tensors) {
            layout.components.push_back({tensor.spec.dtype, tensor.spec.shape.row()});
            layout.size = static_cast<std::uint64_t>(tensor.spec.shape[0]);
            if (tensor.spec.shape[0] != tensors.front().spec.shape[0]) {
                fail(Status::InvalidArgument, "{} and {} differ in their first dimension",
                     to_string(tensors.front().spec), to_string(tensor.spec));
            }
        }
        return layout;
    }

    std::vector<Tensor> tensors_;
};

}  // namespace

DatasetPtr range(std::int64_t start, std::int64_t stop, std::int64_t step) {
    if (step == 0) fail(Status::InvalidArgument, "the step must not be 0");
    const auto bits = [](std::int64_t value) { return static_cast<std::uint64_t>(value); };
    std::uint64_t size = 0;
    if (step > 0 && start < stop) size = (bits(stop) - bits(start) - 1) / bits(step) + 1;
    if (step < 0 && start > stop) size = (bits(start) - bits(stop) - 1) / -bits(step) + 1;
    return std::make_shared<Range>(bits(start), bits(step), size);
}

DatasetPtr tensor_slices(std::vector<Tensor> tensors) { return std::make_shared<TensorSlices>(std::move(tensors)); }

}  // namespace tpud::dataset
