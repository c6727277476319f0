#pragma once

#include "lib/client/client.hpp"
#include "lib/memory/segment.hpp"

namespace tpud::client {

/// A tensor on its way to the daemon. Keep it until the call has been answered: the daemon may read it until then.
class Outgoing {
public:
    /// Writes it as the next value.
    void write(JsonWriter& json) const;

private:
    friend class TensorChannel;

    Tensor tensor_;
    /// Empty if it goes inline.
    std::string memory_;
    std::size_t offset_ = 0;
    std::string lease_;
};

/// Moves tensors over a Client in whichever way is quickest: small ones inline, the rest through shared memory.
/// It is bound to its Client's thread, but the tensors that it gives may go anywhere, and may outlive both.
class TensorChannel {
public:
    explicit TensorChannel(Client& client);
    ~TensorChannel();
    TensorChannel(const TensorChannel&) = delete;
    TensorChannel& operator=(const TensorChannel&) = delete;

    Client& client() const { return client_; }

    /// Memory that the daemon can read where it is. Filling this in saves offer() its copy.
    memory::BlankTensor allocate(const TensorSpec& spec);

    /// A tensor from allocate() or receive(), or a part of one, goes by reference.
    Outgoing offer(const Tensor& tensor);

    /// The `encoding` to ask for, when the result's tensors have about this many bytes.
    static std::string_view encoding_for(std::size_t bytes);

    /// A tensor of a result, in any encoding. A large one in shared memory is released once it is dropped, and is
    /// copied only if it outlives the channel.
    Tensor receive(const JsonView& encoded);

    /// Tells the daemon, along with the client's next request, of the received tensors that have been dropped.
    void release_dropped();

private:
    struct Attached {
        std::string handle;
        std::shared_ptr<memory::Segment> segment;
    };
    struct Leases;

    void take_over_held();
    std::shared_ptr<memory::Mapping> pool_memory(const std::string& handle);

    Client& client_;
    std::vector<Attached> attached_;
    std::map<std::string, std::shared_ptr<memory::Mapping>> pool_;
    std::shared_ptr<Leases> leases_;
};

}  // namespace tpud::client
