#pragma once

#include <list>

#include "lib/base/bytes.hpp"
#include "lib/runtime/worker.hpp"

namespace tpud::collectives {

/// Copies memory without holding up the loop, to whose thread it is bound. One core cannot use all of the memory's
/// bandwidth, so a large copy is shared between a few.
class Copier {
public:
    explicit Copier(EventLoop& loop);

    /// `owners` keeps both sides alive. `then` runs on the loop: at once, for a copy that is quicker than a hand-over.
    void copy(ByteView from, MutableByteView to, const std::shared_ptr<const void>& owners, Task then);

private:
    std::list<Worker> workers_;
};

}  // namespace tpud::collectives
