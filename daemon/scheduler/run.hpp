#pragma once

#include <algorithm>

#include "daemon/inventory/inventory.hpp"
#include "daemon/models/model_store.hpp"

namespace tpud {

struct Run;

/// One attempt at a run on a device, whether or not it worked.
struct Attempt {
    const Run& run;
    const KnownDevice& device;
    const hal::JobReport& report;
};

/// A client's request for one inference.
struct Run {
    Peer peer;
    std::shared_ptr<LoadedModel> loaded;
    std::shared_ptr<const hal::Job> job;
    /// What the job's output buffers hold once it has succeeded.
    std::vector<Tensor> outputs;
    /// Empty for any.
    Devices devices;

    /// One of these is called, unless the run is withdrawn first.
    std::function<void(const Attempt&)> on_success;
    std::function<void(const Error&)> on_failure;

    Instant submitted = now();
    bool withdrawn = false;

    const model::Model& model() const { return *job->model; }
    bool may_use(const KnownDevice& device) const {
        return devices.empty() || std::ranges::count(devices, &device, &DevicePtr::get) > 0;
    }
};

using RunPtr = std::shared_ptr<Run>;

}  // namespace tpud
