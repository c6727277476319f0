#pragma once

#include <deque>
#include <list>
#include <map>

#include "daemon/server/peer.hpp"
#include "lib/runtime/event_loop.hpp"

namespace tpud {

/// Tasks that wait in a line for each process. The lines take turns, so that more connections win a process nothing.
class RoundRobin {
public:
    void push(const Peer& peer, Task task);
    Task pop();
    bool empty() const { return order_.empty(); }

private:
    using Lines = std::map<std::pair<UserId, std::optional<pid_t>>, std::list<Task>>;

    Lines lines_;
    std::list<Lines::iterator> order_;
};

/// Shares the loop's time among connections. However many are busy, the loop looks for news after about a
/// millisecond of their turns. Bound to the loop's thread.
class Turns {
public:
    /// A turn starts no further request after this long.
    static constexpr Duration length = 250us;

    explicit Turns(EventLoop& loop);

    /// Whether a turn may start without waiting.
    bool vacant() const { return spent() < round && waiting_.empty(); }
    /// Calls `turn` later, and never from inside this call.
    void wait(const Peer& peer, Task turn);
    /// For the brief end of a turn, once the others that are ready have had theirs.
    void at_end_of_round(Task ending);
    /// After every turn, whether or not it waited.
    void count(Duration taken);

private:
    static constexpr Duration round = 1ms;

    void play_round();
    void end_round();
    /// In the loop's present round.
    Duration spent() const { return counted_in_ == loop_.round() ? spent_ : 0s; }

    const EventLoop& loop_;
    RoundRobin waiting_;
    Duration spent_ = 0s;
    std::uint64_t counted_in_ = 0;
    Timer next_round_;
    std::deque<Task> endings_;
    Timer end_of_round_;
};

}  // namespace tpud
