#pragma once

#include "daemon/inventory/inventory.hpp"
#include "daemon/iterators/incarnation.hpp"

namespace tpud {

/// Shares a dataset out between devices: shard i is for devices[i].
struct Iterator {
    Iterator(Devices named, Signature declared) : devices(std::move(named)), signature(std::move(declared)) {}
    ~Iterator();
    Iterator(const Iterator&) = delete;
    Iterator& operator=(const Iterator&) = delete;

    /// Throws unless this is the current incarnation, and it has not ended.
    Incarnation& incarnation_called(std::int64_t id) const;

    Devices devices;
    Signature signature;
    /// Of the latest successful init, counting from 1.
    std::int64_t incarnation_id = 0;
    std::shared_ptr<Incarnation> incarnation;
};

/// Every user's iterators, within the limits on their number, threads and memory. Bound to the loop's thread.
class Iterators {
public:
    Iterators(const HandleContext& context, Inventory& inventory, TensorExchange& tensors);

    std::string create(const Peer& peer, const std::vector<std::string>& device_names, Signature signature);
    /// From the handler of a call with a `dataset`. The earlier incarnation lives on unless the new one succeeds.
    void init(const CallPtr& call, const std::string& handle, std::uint64_t max_buffer_size);
    void remove(const Peer& peer, std::string_view handle);

    Handles<Iterator>& handles() { return handles_; }

private:
    /// A dataset on its way to becoming an incarnation.
    struct Candidate {
        CallPtr call;
        std::string handle;
        std::uint64_t max_buffer_size;
        std::shared_ptr<Producer> producer;
    };

    std::size_t count_threads(const dataset::Needs& needs) const;
    void install(const Candidate& candidate);
    void on_shutdown(const KnownDevice& device);

    HandleContext context_;
    Inventory& inventory_;
    TensorExchange& tensors_;
    std::map<UserId, std::shared_ptr<ThreadQuota>> quotas_;
    Handles<Iterator> handles_;
};

}  // namespace tpud
