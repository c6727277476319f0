#pragma once

#include "daemon/handles.hpp"
#include "daemon/server/call.hpp"
#include "lib/model/model.hpp"

namespace tpud {

/// A model as one user has it. Loading an equal one again gives the same handle.
struct LoadedModel {
    std::shared_ptr<const model::Model> model;
    Charge charge;
    std::string handle;
    /// Whatever the first loader chose to call it: show it only as text.
    std::optional<std::string> name;
    /// Loads less unloads, so that one process's unload does not pull the model from under another.
    std::size_t loads = 0;
    std::uint64_t runs = 0;
};

/// The models that users have loaded. Equal ones are stored once, even across users. Bound to the loop's thread.
class ModelStore {
public:
    explicit ModelStore(const HandleContext& context);
    ~ModelStore();

    /// Only from the handler. Copies and checks the model that came with the call, off the loop.
    void load(const CallPtr& call, std::function<void(const LoadedModel&)> then);
    void unload(const Peer& peer, std::string_view handle);

    Handles<LoadedModel>& handles() { return handles_; }

private:
    std::shared_ptr<LoadedModel> keep(const Peer& peer, std::shared_ptr<const model::Model> model);

    EventLoop& loop_;
    const Limits& limits_;
    MemoryBudget& budget_;
    Handles<LoadedModel> handles_;
    /// One for each user, since reading a client's file can take for ever.
    std::map<UserId, Worker> loaders_;
};

}  // namespace tpud
