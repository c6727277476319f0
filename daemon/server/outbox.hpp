#pragma once

#include <deque>
#include <string>
#include <vector>

#include "daemon/server/call.hpp"

namespace tpud {

/// The lines that a connection has yet to send, and the descriptors that go with them.
class Outbox {
public:
    /// A line, with its end, or a piece of one.
    void push(std::string text, std::vector<SharedFd> descriptors);

    /// Sends as much as the socket takes, up to a limit. Throws if the other end is gone.
    void flush(int socket);

    std::size_t bytes() const { return bytes_; }
    /// The last flush stopped although the socket had room: the next line's descriptors wait for others to be read.
    bool held_back() const { return held_back_; }

private:
    struct Parcel {
        std::string text;
        std::vector<SharedFd> descriptors;
        std::size_t sent = 0;
    };

    bool may_pass(std::size_t descriptors, int socket);

    std::deque<Parcel> parcels_;
    std::size_t bytes_ = 0;
    /// Sent since the socket was last seen empty.
    std::size_t descriptors_in_flight_ = 0;
    bool held_back_ = false;
};

}  // namespace tpud
