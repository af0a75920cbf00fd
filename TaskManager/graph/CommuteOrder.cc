#include "graph/CommuteOrder.h"

#include <boost/container/small_vector.hpp>
#include <boost/unordered_map.hpp>

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace ceria::detail {

namespace {

enum class Claim : std::uint8_t { read, commute, write };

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

/// The number of the resource of each range that the tasks name, in order. Most ranges come again and again.
std::vector<std::uint32_t> resources_of(std::span<const Task* const> tasks) {
    using Range = std::pair<std::uintptr_t, std::uintptr_t>;
    boost::unordered_map<Range, std::uint32_t> distinct;
    std::vector<std::uint32_t> numbers;
    for (const Task* task : tasks) {
        for (const Access& access : task->accesses) {
            if (!access.is_range() || access.bytes == 0) continue;
            const auto next = static_cast<std::uint32_t>(distinct.size());
            numbers.push_back(distinct.try_emplace({access.begin(), access.end()}, next).first->second);
        }
    }
    std::vector<std::pair<Range, std::uint32_t>> sorted(distinct.begin(), distinct.end());
    std::ranges::sort(sorted);
    std::vector<std::uint32_t> joined(sorted.size());
    std::uintptr_t end = 0;
    std::uint32_t resource = 0;
    for (const auto& [range, number] : sorted) {
        if (range.first >= end) resource = number;
        end = std::max(end, range.second);
        joined[number] = resource;
    }
    for (std::uint32_t& number : numbers) number = joined[number];
    return numbers;
}

} // namespace

std::vector<std::uint32_t> commuted_order(std::span<const Task* const> tasks) {
    const std::vector<std::uint32_t> numbers = resources_of(tasks);
    std::vector<Resource> resources(numbers.empty() ? 0 : std::ranges::max(numbers) + 1);
    std::vector<std::uint32_t> levels;
    auto number = numbers.begin();
    for (const Task* task : tasks) {
        boost::container::small_vector<std::pair<Resource*, Claim>, 8> claims;
        for (const Access& access : task->accesses) {
            if (!access.is_range() || access.bytes == 0) continue;
            Resource* const resource = &resources[*number++];
            const Claim claim = task->commutes_on(access) ? Claim::commute
                                : access.is_output()      ? Claim::write
                                                          : Claim::read;
            const auto same = std::ranges::find(claims, resource, &std::pair<Resource*, Claim>::first);
            if (same == claims.end()) {
                claims.emplace_back(resource, claim);
            } else if (same->second != claim) {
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
    std::vector<std::uint32_t> order(tasks.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::uint32_t place) { return levels[place]; });
    return order;
}

} // namespace ceria::detail
