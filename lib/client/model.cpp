#include "lib/client/model.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "lib/base/file.hpp"
#include "lib/tensor/json_decode.hpp"

namespace tpud::client {
namespace {

constexpr Duration load_patience = 65s;
constexpr Duration margin = 500ms;

std::vector<TensorInfo> decode_infos(const JsonView& list) {
    std::vector<TensorInfo> infos;
    for (const JsonView& each : list.items()) {
        TensorInfo& info = infos.emplace_back();
        info.name = each["name"].text();
        info.spec = {decode_dtype(each["dtype"].json()), decode_shape(each["shape"].json())};
        info.state = each["state"].flag();
        if (each["state_of"]) info.state_of = each["state_of"].integer();
        if (const JsonView quantization = each["quantization"]) {
            info.quantization = {static_cast<float>(quantization["scale"].number()),
                                 static_cast<std::int32_t>(quantization["zero_point"].integer())};
        }
    }
    return infos;
}

}  // namespace

Model Model::from_file(TensorChannel& channel, const std::string& path) {
    const UniqueFd file = open_for_reading(path);
    const std::string name = path.substr(path.rfind('/') + 1);
    struct stat info{};
    if (::fstat(file.get(), &info) == 0 && S_ISREG(info.st_mode)) return {channel, file.get(), name};
    return from_bytes(channel, read_to_end(file.get(), path, 1024 * MiB), name);
}

Model Model::from_bytes(TensorChannel& channel, ByteView file, std::string_view name) {
    const UniqueFd copy(::memfd_create("model", MFD_CLOEXEC));
    if (!copy) fail_errno("cannot pass the model");
    write_all(copy.get(), "a copy of the model", file);
    return {channel, copy.get(), name};
}

Model::Model(TensorChannel& channel, int file, std::string_view name) : channel_(&channel) {
    const JsonView result =
        channel.client()
            .call({"model.load", [&](JsonWriter& json) { json.field("name", name); }, {file}}, load_patience)
            .result;
    handle_ = result["model"].text();
    inputs_ = decode_infos(result["inputs"]);
    outputs_ = decode_infos(result["outputs"]);
    for (const JsonView& each : result["cpu_operators"].items()) cpu_operators_.push_back(each.text());

    std::size_t output_bytes = 0;
    for (const TensorInfo& output : outputs_) output_bytes += output.spec.byte_size();
    encoding_ = TensorChannel::encoding_for(output_bytes);
}

Model::Pending Model::start(std::span<const Tensor> inputs, const RunOptions& options) {
    if (std::ranges::any_of(unfinished_, [](const auto& each) { return each.second.expired(); })) discard_unwanted();
    Pending pending{.timeout = options.timeout, .wanted = std::make_shared<char>()};
    for (const Tensor& input : inputs) pending.inputs.push_back(channel_->offer(input));
    channel_->release_dropped();
    pending.call = channel_->client().send({"model.run", [&](JsonWriter& json) {
                                                json.field("model", handle_)
                                                    .field("encoding", encoding_)
                                                    .field("timeout_seconds", to_seconds(options.timeout));
                                                if (!options.devices.empty()) json.field("devices", options.devices);
                                                json.key("inputs").array([&] {
                                                    for (const Outgoing& input : pending.inputs) input.write(json);
                                                });
                                            }});
    unfinished_.emplace(pending.call, pending.wanted);
    return pending;
}

void Model::discard_unwanted() {
    for (const auto& [call, wanted] : std::map(unfinished_)) {
        if (!wanted.expired() || !channel_->client().answered(call)) continue;
        try {
            finish({.call = call});
        } catch (const RemoteError&) {  // NOLINT(bugprone-empty-catch): its caller no longer cares.
        }
    }
}

RunResult Model::finish(const Pending& pending) {
    JsonView result;
    try {
        result = channel_->client().wait(pending.call, Client::patience_for(pending.timeout, margin)).result;
    } catch (const RemoteError&) {
        unfinished_.erase(pending.call);
        throw;
    }
    unfinished_.erase(pending.call);
    const auto time = [timing = result["timing"]](std::string_view key) {
        return std::chrono::microseconds(timing[key].integer());
    };
    RunResult run{.device = result["device"].text(),
                  .simulated = result["simulated"].flag(),
                  .queue_time = time("queue_us"),
                  .upload_time = time("upload_us"),
                  .device_time = time("device_us")};
    for (const JsonView& output : result["outputs"].items()) run.outputs.push_back(channel_->receive(output));
    return run;
}

void Model::unload() {
    channel_->client().call({"model.unload", [&](JsonWriter& json) { json.field("model", handle_); }});
}

}  // namespace tpud::client
