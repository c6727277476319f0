#pragma once

#include <map>

#include "lib/base/unique_fd.hpp"
#include "lib/base/user.hpp"
#include "lib/runtime/worker.hpp"

namespace tpud {

/// A descriptor from a client. Any thread may drop it, and none waits for it to close.
using PassedFd = std::shared_ptr<UniqueFd>;

/// Throws `InvalidArgument` for any other kind. It never waits for a file system.
std::size_t size_of_regular_file(const PassedFd& file);

/// Counts the descriptors that each user has passed, and closes them on a thread for that user: on a network or FUSE
/// file system, that can take for ever. Bound to the loop's thread.
class PassedDescriptors {
public:
    explicit PassedDescriptors(EventLoop& loop);
    ~PassedDescriptors();
    PassedDescriptors(const PassedDescriptors&) = delete;
    PassedDescriptors& operator=(const PassedDescriptors&) = delete;

    /// A user may have an eighth of the daemon's descriptors, and all users a quarter. Anybody may have a few.
    bool has_room(UserId user) const;
    PassedFd adopt(UserId user, UniqueFd fd);

private:
    struct Account {
        explicit Account(EventLoop& loop) : closer(loop, "tpud-close") {}

        Worker closer;
        std::size_t open = 0;
    };

    void close(Account& account, const std::shared_ptr<UniqueFd>& fd);

    EventLoop& loop_;
    std::size_t user_limit_;
    std::size_t open_ = 0;
    std::map<UserId, Account> accounts_;
};

}  // namespace tpud
