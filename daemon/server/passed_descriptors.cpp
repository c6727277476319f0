#include "daemon/server/passed_descriptors.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "daemon/server/impatience.hpp"
#include "lib/rpc/socket.hpp"

namespace tpud {
namespace {

/// No more than the service has, since each descriptor pins memory in the kernel.
std::size_t usable_descriptors() { return static_cast<std::size_t>(std::min(::sysconf(_SC_OPEN_MAX), 16384L)); }

}  // namespace

std::size_t size_of_regular_file(const PassedFd& file) {
    struct statx facts{};
    if (::statx(file->get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_SIZE, &facts) != 0 ||
        !S_ISREG(facts.stx_mode)) {
        fail(Status::InvalidArgument, "the descriptor must be of a regular file or a memfd");
    }
    return facts.stx_size;
}

PassedDescriptors::PassedDescriptors(EventLoop& loop) : loop_(loop), user_limit_(usable_descriptors() / 8) {}

PassedDescriptors::~PassedDescriptors() {
    for (auto& [user, account] : accounts_) {
        if (account.closer.backlog() > 0) account.closer.abandon();
    }
}

bool PassedDescriptors::has_room(UserId user) const {
    const auto account = accounts_.find(user);
    const std::size_t own = account != accounts_.end() ? account->second.open : 0;
    return own < rpc::max_descriptors_per_message || (own < user_limit_ && open_ < 2 * user_limit_);
}

PassedFd PassedDescriptors::adopt(UserId user, UniqueFd fd) {
    Account& account = accounts_.try_emplace(user, loop_).first->second;
    ++account.open;
    ++open_;
    const auto owner = std::make_shared<UniqueFd>(std::move(fd));
    return {owner.get(), [this, &account, owner, mailbox = loop_.mailbox()](const UniqueFd*) {
                mailbox.post([this, &account, owner] { close(account, owner); });
            }};
}

void PassedDescriptors::close(Account& account, const std::shared_ptr<UniqueFd>& fd) {
    account.closer.submit(
        [fd] {
            const Impatience impatience;
            *fd = {};
        },
        [this, &account](const Failure&) {
            --account.open;
            --open_;
        });
}

}  // namespace tpud
