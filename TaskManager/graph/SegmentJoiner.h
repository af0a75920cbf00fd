#pragma once

#include "graph/SegmentMap.h"

#include <cstddef>

namespace ceria::detail {

/// Joins segments that have the same users and the same state. Without it, tasks on a whole array would pay for ever
/// for the slices and tiles that it was once cut into.
class SegmentJoiner {
public:
    SegmentJoiner(SegmentMap& map, const CopyCounter& copies) : map_(map), copies_(copies) {}

    /// Extends a run over the one after it, if they are alike. Returns whether it did.
    bool join_next(Segment& left) {
        const Segment* const right = left.next;
        // Adjacent runs have the same users if they have as many, and no run or tile can begin at the second.
        if (right == nullptr || left.end != right->begin || right->starts != 0 || left.users != right->users)
            return false;
        return join_runs(left);
    }

    /// Makes one segment of all that make up the region, from `first` on, if they are all alike. Returns whether it
    /// did.
    bool join_region(Segment& first, const Region& region);

    /// Cuts the idle bytes of a Buffer afresh, into runs as long as their state allows, stacked into rectangles. It
    /// takes a step for each row, and changes nothing unless that leaves fewer segments.
    void join_idle();

private:
    bool join_runs(Segment& left);
    [[nodiscard]] bool have_same_state(const Segment& a, const Segment& b) const;

    SegmentMap& map_;
    const CopyCounter& copies_;
};

} // namespace ceria::detail
