#pragma once

#include <map>
#include <set>

#include "daemon/limits.hpp"
#include "lib/rpc/framer.hpp"
#include "lib/rpc/json_view.hpp"
#include "tests/fuzz/target.hpp"

namespace tpud::fuzz {

/// Follows both directions of one connection, and holds the daemon to JSON-RPC.
class Conversation {
public:
    explicit Conversation(const Limits& limits);

    void sent(std::string_view bytes);
    /// Nothing more will be sent. Checks that the places where the bytes were cut made no difference to the framer.
    void finish();
    void received(std::string_view bytes);

    std::size_t unanswered() const { return ids_.size(); }
    /// For when the daemon has closed the connection of its own accord.
    void check_all_answered() const;

    /// Replaces `$model`, `$lease` and so on with the latest handle of that kind that a reply gave.
    std::string with_handles(std::string text) const;

private:
    void take_frames();
    void note_request(const JsonView& request);
    void check_reply(const JsonView& reply);
    void note_handles(std::string_view line);

    const Limits& limits_;
    rpc::Framer framer_;
    std::string sent_;
    std::vector<std::string> frames_;
    std::string unfinished_line_;
    /// Of the requests that await an answer, as JSON.
    std::multiset<std::string> ids_;
    bool may_be_dropped_ = false;
    std::map<std::string_view, std::string> handles_;
};

}  // namespace tpud::fuzz
