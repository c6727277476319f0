#include "daemon/collectives/copier.hpp"

#include <algorithm>

namespace tpud::collectives {
namespace {

constexpr std::size_t largest_on_loop = 64 * KiB;
constexpr std::size_t smallest_part = 1 * MiB;
constexpr unsigned most_workers = 4;

}  // namespace

Copier::Copier(EventLoop& loop) {
    const unsigned count = std::clamp(std::thread::hardware_concurrency(), 1U, most_workers);
    while (workers_.size() < count) workers_.emplace_back(loop, "tpud-copy");
}

void Copier::copy(ByteView from, MutableByteView to, const std::shared_ptr<const void>& owners, Task then) {
    if (from.size() <= largest_on_loop) {
        copy_bytes(from, to);
        then();
        return;
    }
    const std::size_t parts = std::clamp<std::size_t>(from.size() / smallest_part, 1, workers_.size());
    const Worker::Then count_down = [left = std::make_shared<std::size_t>(parts),
                                     then = std::move(then)](const Failure&) {
        if (--*left == 0) then();
    };
    workers_.sort([](const Worker& a, const Worker& b) { return a.backlog() < b.backlog(); });
    auto worker = workers_.begin();
    for (std::size_t part = parts; part > 0; --part, ++worker) {
        const ByteView piece = from.first(from.size() / part);
        worker->submit([piece, to, owners] { copy_bytes(piece, to); }, count_down);
        from = from.subspan(piece.size());
        to = to.subspan(piece.size());
    }
}

}  // namespace tpud::collectives
