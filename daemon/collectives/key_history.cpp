#include "daemon/collectives/key_history.hpp"

namespace tpud::collectives {

KeyHistory::Use& KeyHistory::use_of(InstanceKey key) {
    const auto [use, is_new] = uses_.try_emplace(key);
    if (is_new) oldest_first_.push_back(key);
    if (oldest_first_.size() > capacity) {
        uses_.erase(oldest_first_.front());
        oldest_first_.pop_front();
    }
    return use->second;
}

void KeyHistory::succeeded(InstanceKey key, const TensorSpec& spec) { use_of(key).spec = spec; }

void KeyHistory::failed(InstanceKey key, const Error& error, std::set<Seat> told, std::size_t members) {
    if (told.size() >= members) return;
    use_of(key).setback = std::make_unique<Setback>(Setback{error, std::move(told), members, now()});
}

void KeyHistory::missed(InstanceKey key, const Error& error, const Seat& seat, ClientId client) {
    use_of(key).gaps.insert_or_assign(seat, Gap{error, client, now() + failure_lifetime});
}

std::optional<TensorSpec> KeyHistory::spec_of(InstanceKey key) const {
    const auto use = uses_.find(key);
    return use != uses_.end() ? use->second.spec : std::nullopt;
}

Failure KeyHistory::take_failure(const Member& member) {
    const auto use = uses_.find(member.instance);
    if (use == uses_.end()) return std::nullopt;

    Failure news;
    if (const auto gap = use->second.gaps.extract(member.seat)) {
        if (gap.mapped().client == member.client || now() < gap.mapped().until) news = gap.mapped().error;
    }
    if (std::unique_ptr<Setback>& setback = use->second.setback) {
        if (now() < setback->time + failure_lifetime && setback->told.insert(member.seat).second) news = setback->error;
        if (!news || setback->told.size() >= setback->members) setback.reset();
    }
    return news;
}

void KeyHistory::forget_failures(std::string_view reason) {
    for (auto& [key, use] : uses_) {
        if (use.setback && use.setback->error.reason() == reason) use.setback.reset();
        for (auto& [seat, gap] : use.gaps) {
            if (gap.error.reason() == reason) gap.until = Instant::min();
        }
    }
}

}  // namespace tpud::collectives
