#pragma once

#include <vector>

#include "hal/types.hpp"
#include "lib/base/user.hpp"
#include "lib/model/model.hpp"
#include "lib/runtime/worker.hpp"

namespace tpud::hal {

/// One inference. It owns all that it refers to, because a stuck worker may keep it for ever.
struct Job {
    std::shared_ptr<const model::Model> model;
    UserId user{};
    /// Already checked against the model.
    std::vector<Tensor> inputs;
    std::vector<MutableByteView> outputs;
    std::shared_ptr<const void> outputs_owner;
};

struct JobReport {
    /// False if the job ahead of it failed, so that this one never reached the device. `failure` is then that job's.
    bool started = false;
    Instant began;
    /// Empty if the parameters were there already.
    std::optional<Duration> upload;
    Duration execution{};
    Failure failure;
};

/// How long the link should take over a model's parameters, and over one run's transfers.
Duration expected_upload(const model::Model& model, Link link);
Duration expected_transfers(const model::Model& model, Link link);

}  // namespace tpud::hal
