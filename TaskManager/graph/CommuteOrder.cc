#include "graph/CommuteOrder.h"

#include "support/Scramble.h"

#include <boost/container/small_vector.hpp>

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace ceria::detail {

namespace {

using Claim = CommuteOrder::Claim;

/// Ranges that overlap, directly or through others. Taking them as one can only add order.
class Resource {
public:
    /// The lowest level that a task with this claim could have.
    std::uint32_t floor_for(Claim claim) {
        if (claim == Claim::read) return after_writes_;
        if (claim == Claim::write) return std::max(after_writes_, after_reads_);
        if (!std::exchange(is_commuting_, true)) {
            floor_ = std::max(after_writes_, after_reads_);
            taken_ = 0;
        }
        return floor_;
    }
    /// A bit for each level from `level` on that a commuting task has. That is not below their floor.
    [[nodiscard]] std::uint64_t taken_from(std::uint32_t level) const {
        return level - floor_ < window ? taken_ >> (level - floor_) : 0;
    }

    void take(Claim claim, std::uint32_t level) {
        std::uint32_t& after = claim == Claim::read ? after_reads_ : after_writes_;
        after = std::max(after, level + 1);
        is_commuting_ = claim == Claim::commute;
        if (!is_commuting_) return;
        if (level - floor_ >= window) {
            taken_ = taken_from(level + 1 - window);
            floor_ = level + 1 - window;
        }
        taken_ |= std::uint64_t{1} << (level - floor_);
    }

private:
    /// Gaps further below its highest level are not filled.
    static constexpr std::uint32_t window = 64;

    std::uint32_t after_writes_ = 0;
    std::uint32_t after_reads_ = 0;
    bool is_commuting_ = false; ///< Its latest tasks commute, and the next two are of those.
    std::uint32_t floor_ = 0;
    std::uint64_t taken_ = 0;
};

} // namespace

void CommuteOrder::add(const Task& task) {
    for (const Access& access : task.accesses) {
        if (!access.is_range() || access.bytes == 0) continue;
        const Range range{access.begin(), access.end()};
        const std::uint64_t hash = range.first + scramble(range.second);
        const auto is_it = [&](std::uint32_t index) { return ranges_[index] == range; };
        std::uint32_t index = by_bytes_.find(hash, is_it);
        if (index == IndexTable::none) {
            by_bytes_.put(hash, is_it, index = static_cast<std::uint32_t>(ranges_.size()));
            ranges_.push_back(range);
        }
        uses_.push_back({index, task.commutes_on(access) ? Claim::commute
                                : access.is_output()     ? Claim::write
                                                         : Claim::read});
    }
    ends_.push_back(static_cast<std::uint32_t>(uses_.size()));
}

/// For each range, the number of the first that it overlaps, directly or through others.
std::vector<std::uint32_t> CommuteOrder::resources() const {
    std::vector<std::uint32_t> sorted(ranges_.size());
    std::iota(sorted.begin(), sorted.end(), 0);
    std::ranges::sort(sorted, {}, [&](std::uint32_t index) { return ranges_[index]; });
    std::vector<std::uint32_t> joined(sorted.size());
    std::uintptr_t end = 0;
    std::uint32_t resource = 0;
    for (const std::uint32_t index : sorted) {
        if (ranges_[index].first >= end) resource = index;
        end = std::max(end, ranges_[index].second);
        joined[index] = resource;
    }
    return joined;
}

std::vector<std::uint32_t> CommuteOrder::take() {
    const std::vector<std::uint32_t> resource_of = resources();
    std::vector<Resource> all(resource_of.size());
    std::vector<std::uint32_t> levels;
    boost::container::small_vector<std::pair<Resource*, Claim>, 8> claims;
    for (std::uint32_t next = 0; const std::uint32_t end : ends_) {
        for (claims.clear(); next != end; ++next) {
            Resource* const resource = &all[resource_of[uses_[next].range]];
            const auto same = std::ranges::find(claims, resource, &std::pair<Resource*, Claim>::first);
            if (same == claims.end()) {
                claims.emplace_back(resource, uses_[next].claim);
            } else if (same->second != uses_[next].claim) {
                same->second = Claim::write;
            }
        }
        std::uint32_t level = 0;
        for (const auto& [resource, claim] : claims) level = std::max(level, resource->floor_for(claim));
        std::uint64_t taken = 0;
        for (const auto& [resource, claim] : claims) taken |= claim == Claim::commute ? resource->taken_from(level) : 0;
        level += std::countr_one(taken);
        for (const auto& [resource, claim] : claims) resource->take(claim, level);
        levels.push_back(level);
    }
    *this = {};

    // No level is above the number of tasks before it, so they are sorted by counting.
    std::vector<std::uint32_t> starts(levels.size() + 1);
    for (const std::uint32_t level : levels) ++starts[level + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    std::vector<std::uint32_t> order(levels.size());
    for (std::uint32_t place = 0; place < levels.size(); ++place) order[starts[levels[place]]++] = place;
    return order;
}

} // namespace ceria::detail
