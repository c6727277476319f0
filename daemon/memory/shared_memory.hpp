#pragma once

#include "daemon/handles.hpp"
#include "daemon/server/call.hpp"
#include "lib/memory/segment.hpp"

namespace tpud {

/// Where a tensor lies in a memory that both sides have mapped.
struct Place {
    std::string memory;
    std::size_t offset = 0;
    /// Set for the daemon's own memory, which stays as it is until the lease is released.
    std::string lease;
};

/// The memory that tensors travel in. Bound to the loop's thread; the tensors that it gives may go anywhere.
///
/// Each side writes only its own. Clients attach theirs for the daemon to read, and read results from a pool that
/// the daemon keeps for each user. So no client can change what another has received or see what another user left,
/// and a run that outlives its call has nothing of the client's to write to.
class SharedMemory {
public:
    explicit SharedMemory(const HandleContext& context);

    /// In the user's pool, and charged to them.
    memory::BlankTensor allocate(UserId user, const TensorSpec& spec);
    bool in_pool(UserId user, const Tensor& tensor) const;
    /// Lends a tensor to a client. One that is not in the user's pool is first copied there, on this thread.
    Place lend(const Peer& peer, const Tensor& tensor);
    bool release(UserId user, std::string_view lease) { return leases_.erase(user, lease); }
    /// A descriptor for a memory of the user's pool, which can only be read.
    SharedFd open(UserId user, std::string_view memory) const;

    std::string attach(const Peer& peer, const UniqueFd& memfd);
    bool detach(UserId user, std::string_view memory) { return attached_.erase(user, memory); }

    /// The tensor that a client refers to, with no copy. Unless it is in_pool(), the client can still change it.
    Tensor resolve(const Peer& peer, const TensorSpec& spec, const Place& place);

private:
    struct PoolSegment {
        std::string handle;
        std::shared_ptr<memory::Segment> segment;
        Charge charge;
        Instant last_used;
        /// Replies that wait to be sent share one copy of its descriptor, however many there are.
        mutable std::weak_ptr<const UniqueFd> passing;
    };

    struct Attached {
        Charge charge;
        std::shared_ptr<const memory::Mapping> mapping;
    };

    /// The same object, but it ends on the worker. Freeing a gigabyte takes the kernel a quarter of a second.
    template <typename T>
    std::shared_ptr<T> freed_off_loop(std::shared_ptr<T> object);
    const PoolSegment* find_segment(UserId user, const auto& matches) const;
    const PoolSegment& segment_called(UserId user, std::string_view memory) const;
    bool drop_unused_segments(std::optional<UserId> user, Instant used_before);
    void expire();

    Mailbox mailbox_;
    Worker unmapper_;
    MemoryBudget& budget_;
    Duration lifetime_;
    std::map<UserId, std::vector<PoolSegment>> pools_;
    Handles<Tensor> leases_;
    Handles<Attached> attached_;
    Timer expiry_;
};

}  // namespace tpud
