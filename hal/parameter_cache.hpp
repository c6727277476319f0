#pragma once

#include <vector>

#include "lib/base/user.hpp"
#include "lib/model/model.hpp"

namespace tpud::hal {

/// Which models' parameters are on one device.
///
/// A run on the wrong parameters raises no error: it gives garbage. Models may share the device only if their files
/// say that they were compiled together, and a file can say anything, so its word counts only among one user's models.
class ParameterCache {
public:
    /// Whether the model can run now with no upload, and without pushing anything out.
    bool holds(const model::Model& model, UserId user) const;
    /// Whether running the model would push another out.
    bool would_evict(const model::Model& model, UserId user) const;

    /// Notes that the model is about to run. True if its parameters have to be uploaded first.
    bool admit(const model::Model& model, UserId user);
    void clear() { residents_.clear(); }

private:
    struct Resident {
        Digest model;
        /// Of the instructions that store the parameters. Equal ones store them in the same place.
        Digest placement;
        std::size_t bytes;
    };

    bool may_join(const model::Model& model, UserId user) const;

    model::CachingToken token_ = model::CachingToken::None;
    UserId user_{};
    std::vector<Resident> residents_;
};

}  // namespace tpud::hal
