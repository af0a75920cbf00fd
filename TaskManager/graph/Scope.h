#pragma once

#include "graph/Failure.h"
#include "graph/FailureTrails.h"
#include "graph/SegmentMap.h"
#include "graph/Space.h"
#include "graph/Waitlist.h"

#include <cstdint>
#include <list>
#include <memory>

namespace ceria::detail {

/// Tasks that are ordered among themselves: those of the program, or the children of one task.
struct Scope {
    Scope(Pool<Segment>& pool, CopyCounter& copies) : memory(pool, copies) {}

    /// Where the segments are for an argument of one of its tasks.
    SegmentMap& memory_of(const Access& access) {
        Space* const space = access.space;
        return space != nullptr ? space->memory : memory;
    }

    SegmentMap memory;
    std::uint64_t unfinished = 0;
    Crowd crowd;
    FailureLog failures; ///< Kept for children only.
    TrailSet trails;     ///< The same.
    std::list<Scope>::iterator self;

    /// Expires with the scope.
    std::weak_ptr<Scope> link() {
        if (!anchor) anchor = {this, [](Scope* /*scope*/) {}};
        return anchor;
    }
    std::shared_ptr<Scope> anchor;
};

} // namespace ceria::detail
