#pragma once

#include "lib/client/tensor_channel.hpp"

namespace tpud::client {

struct TensorInfo {
    std::string name;
    TensorSpec spec;
    std::optional<Quantization> quantization;
    /// The caller carries it from one run to the next.
    bool state = false;
    /// For a state output: the input that takes it.
    std::optional<std::size_t> state_of;
};

struct RunOptions {
    /// Empty for any.
    std::vector<std::string> devices;
    Duration timeout = 30s;
};

struct RunResult {
    std::vector<Tensor> outputs;
    std::string device;
    bool simulated = false;
    Duration queue_time{};
    Duration upload_time{};
    Duration device_time{};
};

/// A model that the daemon has loaded. Bound to its channel's thread. It stays loaded when this object goes, so
/// that the next process finds it warm, and expires if none comes.
class Model {
public:
    /// A run that has been sent. Give it to finish(), or drop it to have its result thrown away.
    struct Pending {
        CallId call;
        Duration timeout;
        std::vector<Outgoing> inputs;
        std::shared_ptr<const void> wanted;
    };

    /// `name` is for listings such as `tpuctl ps`.
    static Model from_file(TensorChannel& channel, const std::string& path);
    static Model from_bytes(TensorChannel& channel, ByteView file, std::string_view name);

    const std::string& handle() const { return handle_; }
    const std::vector<TensorInfo>& inputs() const { return inputs_; }
    const std::vector<TensorInfo>& outputs() const { return outputs_; }
    /// Operators that the daemon does not run. With any, the tensors are those of the Edge TPU's segment alone.
    const std::vector<std::string>& cpu_operators() const { return cpu_operators_; }

    RunResult run(std::span<const Tensor> inputs, const RunOptions& options = {}) {
        return finish(start(inputs, options));
    }

    /// For several runs in flight, which keeps every device busy.
    Pending start(std::span<const Tensor> inputs, const RunOptions& options = {});
    RunResult finish(const Pending& pending);

    void unload();

private:
    Model(TensorChannel& channel, int file, std::string_view name);

    void discard_unwanted();

    TensorChannel* channel_;
    std::map<CallId, std::weak_ptr<const void>> unfinished_;
    std::string handle_;
    std::vector<TensorInfo> inputs_;
    std::vector<TensorInfo> outputs_;
    std::vector<std::string> cpu_operators_;
    std::string_view encoding_;
};

}  // namespace tpud::client
