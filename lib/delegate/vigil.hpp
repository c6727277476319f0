#pragma once

#include "lib/client/client.hpp"
#include "lib/delegate/settings.hpp"

namespace tpud::delegate {

/// One bounded wait for an outage to pass. Most programs end at the first failure, so it is worth keeping one from
/// them.
class Vigil {
public:
    explicit Vigil(Patience patience) : patience_(patience) { renew(); }

    /// Starts the time again, after progress.
    void renew() { deadline_ = now() + patience_.bound; }
    Instant deadline() const { return deadline_; }

    /// Keeps a daemon that has frozen from holding `client` for longer than the grace.
    void limit(client::Client& client) const { client.give_up_at(deadline_ + patience_.grace); }

    /// Says on standard error what is being waited for, unless that is unchanged.
    void note(const Error& obstacle);

    /// Calls `attempt` until it returns. Throws its failure if that will not pass, or once the time is up.
    template <typename Attempt>
    auto persist(Attempt attempt) {
        for (;;) {
            try {
                return attempt();
            } catch (const Error& error) {
                endure(error);
            }
        }
    }

private:
    void endure(const Error& error);

    Patience patience_;
    Instant deadline_;
    std::string noted_;
};

}  // namespace tpud::delegate
