#include "graph/SkipChain.h"

#include "graph/Failure.h"

#include <algorithm>
#include <utility>

namespace ceria::detail {

SkipChain::Id SkipChain::add(const std::shared_ptr<Failure>& failure, std::vector<Id> before) {
    links_.emplace_hint(links_.end(), ++last_, Link{failure, std::move(before)});
    if (links_.size() >= prune_at_) prune();
    return last_;
}

void SkipChain::see_up_to(Id last) {
    for (std::vector pending{last}; !pending.empty();) {
        const auto link = links_.extract(pending.back());
        pending.pop_back();
        if (link.empty()) continue;
        if (const std::shared_ptr<Failure> failure = link.mapped().failure.lock()) failure->is_seen = true;
        pending.insert(pending.end(), link.mapped().before.begin(), link.mapped().before.end());
    }
}

/// Drops the links that lead to nothing unseen, and those of records that have gone and lead only one way.
void SkipChain::prune() {
    std::map<Id, Id> bypasses;
    for (auto next = links_.begin(); next != links_.end();) {
        auto& [record, before] = next->second;
        for (Id& id : before) id = bypasses.contains(id) ? bypasses.at(id) : id;
        std::erase_if(before, [&](Id id) { return !links_.contains(id); });
        std::ranges::sort(before);
        before.erase(std::unique(before.begin(), before.end()), before.end());
        const std::shared_ptr<Failure> failure = record.lock();
        const bool is_bypassed = !failure && before.size() == 1;
        if (is_bypassed) bypasses.emplace(next->first, before.front());
        const bool is_idle = before.empty() && (!failure || failure->is_seen);
        next = is_bypassed || is_idle ? links_.erase(next) : std::next(next);
    }
    prune_at_ = std::max(prune_at_, 2 * links_.size());
}

} // namespace ceria::detail
