#pragma once

#include "lib/dataset/dataset.hpp"

namespace tpud::dataset {

/// A dataset that is made from another.
class Stage : public Dataset {
public:
    std::size_t working_bytes(std::size_t picks) const override { return input_->working_bytes(picks); }
    std::size_t parallelism() const override { return input_->parallelism(); }

protected:
    Stage(DatasetPtr input, Layout layout) : Dataset(std::move(layout)), input_(std::move(input)) {}

    const Dataset& input() const { return *input_; }

private:
    DatasetPtr input_;
};

}  // namespace tpud::dataset
