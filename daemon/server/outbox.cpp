#include "daemon/server/outbox.hpp"

#include <utility>

#include "lib/base/bytes.hpp"
#include "lib/rpc/socket.hpp"

namespace tpud {
namespace {

/// The socket of a client that keeps up never fills, and would hold the loop for the whole of a large reply.
constexpr std::size_t most_at_once = 512 * KiB;

}  // namespace

void Outbox::push(std::string text, std::vector<SharedFd> descriptors) {
    bytes_ += text.size();
    // Short lines share a system call. Descriptors start a new one, so that they arrive no later than their line.
    if (!parcels_.empty() && descriptors.empty() && parcels_.back().text.size() + text.size() <= 64 * KiB) {
        parcels_.back().text += text;
    } else {
        parcels_.push_back({std::move(text), std::move(descriptors)});
    }
}

void Outbox::flush(int socket) {
    for (std::size_t room = most_at_once; !parcels_.empty();) {
        Parcel& parcel = parcels_.front();
        held_back_ = !may_pass(parcel.descriptors.size(), socket);
        if (held_back_) return;
        std::vector<int> descriptors;
        descriptors.reserve(parcel.descriptors.size());
        for (const SharedFd& descriptor : parcel.descriptors) descriptors.push_back(descriptor->get());

        const std::size_t sent =
            rpc::send_some(socket, std::string_view(parcel.text).substr(parcel.sent, room), descriptors);
        if (sent > 0) descriptors_in_flight_ += std::exchange(parcel.descriptors, {}).size();
        bytes_ -= sent;
        room -= sent;
        parcel.sent += sent;
        if (parcel.sent < parcel.text.size()) return;
        parcels_.pop_front();
        if (room == 0) return;
    }
}

/// Linux limits a sender's descriptors in flight, to all its clients together. One that never reads must not use them
/// up.
bool Outbox::may_pass(std::size_t descriptors, int socket) {
    if (descriptors_in_flight_ + descriptors <= rpc::max_descriptors_per_message) return true;
    if (!rpc::all_read(socket)) return false;
    descriptors_in_flight_ = 0;
    return true;
}

}  // namespace tpud
