#pragma once

#include <set>

#include "daemon/collectives/member.hpp"

namespace tpud::collectives {

/// Throws the error for members that disagree.
[[noreturn]] void mismatch(std::string message, std::string hint = {});

/// One broadcast under way: who has come, and whether they agree.
class Instance {
public:
    /// `earlier` is what the key carried last time. On a key's first use nobody finishes until all have come. Later a
    /// receiver goes as soon as there is data, and only the sender waits for everyone.
    Instance(std::size_t size, std::optional<TensorSpec> earlier) : size_(size), earlier_(earlier) {}

    /// Whether it would only repeat a call that is waiting, and can be refused with no harm to the rest.
    bool repeats(const Member& member) const;
    /// Throws if it disagrees with the others. It is a member all the same, and is among those that fail.
    void add(const MemberPtr& member);

    /// Those who may now have the tensor, which no longer wait.
    std::vector<MemberPtr> take_ready();
    /// Everyone who waits.
    std::vector<MemberPtr> take_all();
    /// Forgets it if it waits for the key's next tensor, and says whether it did.
    bool drop_early(const MemberPtr& member) { return std::erase(early_, member) > 0; }
    /// Whether any receiver has gone with the tensor.
    bool delivered() const;
    bool finished() const { return arrived_.size() == size_ && waiting_.empty(); }

    /// Null until it has come.
    const MemberPtr& sender() const { return sender_; }
    const std::set<Seat>& arrived() const { return arrived_; }
    const std::vector<MemberPtr>& waiting() const { return waiting_; }

    /// For its group, while a member that it needs has hung up.
    std::optional<Timer> grace;

private:
    void check(const Member& member) const;
    bool served(const Seat& seat) const;

    std::size_t size_;
    std::optional<TensorSpec> earlier_;
    MemberPtr sender_;
    std::set<Seat> arrived_;
    std::vector<MemberPtr> waiting_;
    /// They have had this tensor, and are back for the key's next one.
    std::vector<MemberPtr> early_;
};

}  // namespace tpud::collectives
