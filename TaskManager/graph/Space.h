#pragma once

#include "graph/SegmentMap.h"

#include <list>
#include <memory>

namespace ceria::detail {

/// A Buffer's segments. They cover it for as long as it lives, so its copies and marks outlast its tasks.
struct Space {
    Space(Pool<Segment>& pool, CopyCounter& copies) : memory(pool, copies) {}

    SegmentMap memory;
    Region bytes;
    std::list<Space>::iterator self;
};

} // namespace ceria::detail
