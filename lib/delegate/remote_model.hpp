#pragma once

#include "lib/client/model.hpp"
#include "lib/delegate/context.hpp"

namespace tpud::delegate {

/// A model in the daemon that outlasts recoveries, replugs, restarts and forks, by connecting and loading again.
/// Each has a connection of its own and takes no lock, so threads never wait for one another, and a fork can strand
/// nothing. One thread at a time may use it, as with an interpreter.
class RemoteModel {
public:
    struct Signature {
        std::vector<client::TensorInfo> inputs;
        std::vector<client::TensorInfo> outputs;
    };

    /// The rows of a batch, each one inference. A row may be asked for again until its outputs have been taken.
    struct Batch {
        std::size_t rows;
        std::function<std::vector<Tensor>(std::size_t row)> inputs;
        std::function<void(std::size_t row, const std::vector<Tensor>& outputs)> take;
    };

    /// Loads it. `file` must outlive this object.
    RemoteModel(Target target, ByteView file, std::string name);
    ~RemoteModel();
    RemoteModel(const RemoteModel&) = delete;
    RemoteModel& operator=(const RemoteModel&) = delete;

    const Signature& signature() const { return signature_; }

    /// Gives up when no row has finished for as long as the settings allow.
    void run(const Batch& batch);

private:
    struct Link;
    struct HangUp {
        void operator()(Link* link) const;
    };
    using LinkPtr = std::unique_ptr<Link, HangUp>;

    /// Calls `work` with a live link, and again with a new one after each failure that may pass.
    void persist(Vigil& vigil, const std::function<void(Link&)>& work);

    Target target_;
    ByteView file_;
    std::string name_;
    Signature signature_;
    LinkPtr link_;
};

}  // namespace tpud::delegate
