#include "hal/parameter_cache.hpp"

#include <algorithm>

namespace tpud::hal {
namespace {

/// Models that were really compiled together fit in the chip's memory together.
constexpr std::size_t chip_memory_bytes = 8 * MiB;

Digest placement_of(const model::Executable& caching) {
    Bytes instructions;
    for (const model::Step& step : caching.steps) {
        const auto* send = std::get_if<model::step::Send>(&step);
        if (send != nullptr && send->tag == model::Tag::Instructions) {
            instructions.insert(instructions.end(), send->bytes.begin(), send->bytes.end());
        }
    }
    return sha256(instructions);
}

}  // namespace

bool ParameterCache::holds(const model::Model& model, UserId user) const {
    if (!model.caching()) return residents_.empty();
    // Another user's copy of the same file will do, as long as nothing else of theirs has run beside it.
    const bool trusted = user == user_ || residents_.size() == 1;
    return trusted && std::ranges::count(residents_, model.digest(), &Resident::model) > 0;
}

bool ParameterCache::would_evict(const model::Model& model, UserId user) const {
    return !residents_.empty() && !holds(model, user) && !may_join(model, user);
}

bool ParameterCache::may_join(const model::Model& model, UserId user) const {
    if (!model.caching() || model.caching_token() != token_ || user != user_) return false;
    std::size_t bytes = model.cached_parameter_bytes();
    for (const Resident& resident : residents_) bytes += resident.bytes;
    return bytes <= chip_memory_bytes &&
           std::ranges::count(residents_, placement_of(*model.caching()), &Resident::placement) == 0;
}

bool ParameterCache::admit(const model::Model& model, UserId user) {
    if (holds(model, user)) return false;
    if (!may_join(model, user)) clear();
    if (!model.caching()) return false;

    token_ = model.caching_token();
    user_ = user;
    residents_.push_back({model.digest(), placement_of(*model.caching()), model.cached_parameter_bytes()});
    return true;
}

}  // namespace tpud::hal
