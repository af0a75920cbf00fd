#pragma once

#include "graph/Access.h"

#include <ceria/detail/Function.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace ceria::detail {

struct Task;

/// What a replay needs of a bundle's CPU tasks, packed so that it reads little memory. It points into those tasks.
class HostPlan {
public:
    struct Step {
        Function* function;
        std::uint32_t first_access;
        std::uint32_t first_successor;
        bool has_locals;
        bool omits_locals;
    };

    /// Adds the next member, which follows those earlier ones. They are distinct.
    void add(const Task& member, std::span<const std::uint32_t> predecessors);
    /// Call it after the last `add`.
    void finish();

    [[nodiscard]] const Step& step(std::uint32_t place) const { return steps_[place]; }
    [[nodiscard]] std::span<const Access> accesses(std::uint32_t place) const {
        return {accesses_.data() + steps_[place].first_access, accesses_.data() + steps_[place + 1].first_access};
    }
    /// In spawn order.
    [[nodiscard]] std::span<const std::uint32_t> successors(std::uint32_t place) const {
        return {edges_.data() + steps_[place].first_successor, edges_.data() + steps_[place + 1].first_successor};
    }
    /// Those with no predecessors. There are at most `most_at_first`: each further one follows one of the earlier.
    [[nodiscard]] std::span<const std::uint32_t> first_members() const {
        return std::span(sources_).first(std::min(sources_.size(), most_at_first));
    }
    [[nodiscard]] const std::vector<std::uint32_t>& predecessor_counts() const { return predecessor_counts_; }

private:
    /// Enough to keep all workers busy, and few enough that their tasks stay in the caches.
    static constexpr std::size_t most_at_first = 1024;

    std::vector<std::uint32_t> sources_; ///< The members that need follow none.
    std::vector<Step> steps_;            ///< One more than there are members, which ends the last one's lists.
    std::vector<Access> accesses_;
    std::vector<std::uint32_t> edges_; ///< Each member's successors. Until `finish`, its predecessors.
    std::vector<std::uint32_t> predecessor_counts_;
};

} // namespace ceria::detail
