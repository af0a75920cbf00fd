#include "graph/Ledger.h"

#include <utility>

namespace ceria::detail {

namespace {

/// On average. Ranges that overlap more than this share segments at less cost.
constexpr std::size_t most_rivals = 32;

} // namespace

const std::vector<std::uint32_t>& Ledger::rivals_of(const Region& region, Claim claim) {
    found_.clear();
    writes_.find_near(within(region), found_);
    if (claim != Claim::read) reads_.find_near(within(region), found_);
    std::erase_if(found_, [&](std::uint32_t index) { return !entries_[index].region.meets(region); });
    return found_;
}

std::uint32_t Ledger::add(const Access& access) {
    if (rivalries_ > most_rivals * entries_.size()) return none;
    Entry entry;
    entry.claim = claim_of(access);
    entry.region = access.region();
    return add_with_rivals(std::move(entry), {});
}

std::uint32_t Ledger::add_with_rivals(Entry entry, const Use& latest) {
    const auto index = static_cast<std::uint32_t>(entries_.size());
    const Region& region = entry.region;
    rivals_of(region, entry.claim);
    const auto add_rival = [](Entry& to, const Entry& rival, std::uint32_t its_index) {
        to.rivals.push_back(its_index);
        if (rival.claim != Claim::read && rival.region.contains(to.region))
            std::swap(to.rivals[to.covers++], to.rivals.back());
    };
    entry.rivals.clear();
    entry.covers = 0;
    for (const std::uint32_t other : found_) {
        add_rival(entry, entries_[other], other);
        add_rival(entries_[other], entry, index);
    }
    rivalries_ += found_.size();
    (entry.claim == Claim::read ? reads_ : writes_).insert(within(region), index);
    const auto is_new = [](std::uint32_t /*other*/) { return false; };
    by_range_.put(hash_of(region.begin, region.bytes(), entry.claim), is_new, index);
    entries_.push_back(std::move(entry));
    latest_.push_back(latest);
    return index;
}

void Ledger::keep_after(std::uint64_t serial) {
    Ledger old = std::exchange(*this, Ledger(base_));
    for (std::uint32_t index = 0; index < old.entries_.size(); ++index) {
        if (old.latest(index).serial > serial) add_with_rivals(std::move(old[index]), old.latest(index));
    }
}

} // namespace ceria::detail
