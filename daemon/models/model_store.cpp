#include "daemon/models/model_store.hpp"

#include "lib/base/base64.hpp"

namespace tpud {
namespace {

constexpr std::size_t most_models = 256;

/// A copy, so that what was checked cannot change. It leaves the file's offset alone, which the client shares.
Bytes copy_of(int fd, std::size_t size) {
    Bytes bytes(size);
    for (std::size_t done = 0; done < size;) {
        const ssize_t count = ::pread(fd, bytes.data() + done, size - done, static_cast<off_t>(done));
        if (count == 0) fail(Status::InvalidArgument, "the model's file shrank while it was read");
        if (count < 0 && errno != EINTR) fail_errno("cannot read the model");
        if (count > 0) done += static_cast<std::size_t>(count);
    }
    return bytes;
}

/// Whole UTF-8 characters only.
std::string first_bytes(const std::string& text, std::size_t most) {
    while (most > 0 && most < text.size() && (text[most] & 0xc0) == 0x80) --most;
    return text.substr(0, most);
}

}  // namespace

ModelStore::ModelStore(const HandleContext& context)
    : loop_(context.loop), limits_(context.limits), budget_(context.memory), handles_(context, "model", most_models) {}

ModelStore::~ModelStore() {
    for (auto& [user, loader] : loaders_) {
        if (loader.backlog() > 0) loader.abandon();
    }
}

void ModelStore::load(const CallPtr& call, std::function<void(const LoadedModel&)> then) {
    const std::optional<std::string_view> base64 = call->params().text("base64");
    if (call->descriptors().size() + (base64 ? 1 : 0) != 1) {
        fail(Status::InvalidArgument, "give the model either as 'base64' or as one passed descriptor");
    }
    const PassedFd file = base64 ? nullptr : call->descriptors().front();
    const std::size_t size = base64 ? base64->size() / 4 * 3 : size_of_regular_file(file);
    if (size > limits_.model_bytes) {
        fail(Status::ResourceExhausted, "the model has {} bytes, and the limit is {} (max-model-bytes)", size,
             limits_.model_bytes);
    }

    const Peer& peer = call->peer();
    const auto parsed = std::make_shared<std::shared_ptr<const model::Model>>();
    // The file and the model are both in memory for a moment.
    auto work = [parsed, file, size, text = std::string(base64.value_or("")),
                 charge = budget_.charge(peer.user, 2 * size, "loading the model")] {
        *parsed = model::Model::parse(file ? copy_of(file->get(), size) : from_base64(text));
    };
    const std::optional<std::string> name(call->params().text("name"));
    call->offload(loaders_.try_emplace(peer.user, loop_, "tpud-load").first->second, std::move(work),
                  [this, parsed, &peer, name, then = std::move(then)] {
                      constexpr std::size_t longest_name = 128;
                      const std::shared_ptr<LoadedModel> loaded = keep(peer, std::move(*parsed));
                      if (name && !loaded->name) loaded->name = first_bytes(*name, longest_name);
                      ++loaded->loads;
                      then(*loaded);
                  });
}

std::shared_ptr<LoadedModel> ModelStore::keep(const Peer& peer, std::shared_ptr<const model::Model> model) {
    std::string own_handle;
    handles_.for_each(peer.user, [&](const std::string& handle, const LoadedModel& each) {
        if (each.model->digest() == model->digest()) own_handle = handle;
    });
    if (!own_handle.empty()) return handles_.use(peer, own_handle);

    handles_.for_each(std::nullopt, [&](const std::string&, const LoadedModel& each) {
        if (each.model->digest() == model->digest()) model = each.model;
    });
    const auto loaded = std::make_shared<LoadedModel>(
        LoadedModel{model, budget_.charge(peer.user, model->memory_bytes(), "the model")});
    loaded->handle = handles_.add(peer, loaded);
    return loaded;
}

void ModelStore::unload(const Peer& peer, std::string_view handle) {
    if (--handles_.use(peer, handle)->loads == 0) handles_.erase(peer.user, handle);
}

}  // namespace tpud
