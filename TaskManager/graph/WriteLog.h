#pragma once

#include "graph/SegmentMap.h"

#include <vector>

namespace ceria::detail {

/// What express tasks have written in a Buffer's home, until its segments are told.
class WriteLog {
public:
    /// Whether a segment shows already what a write in the copy that holds it would leave.
    [[nodiscard]] static bool is_shown_by(const Segment& segment) {
        return segment.residence.is_stale && segment.residence.holders.size() == 1;
    }

    /// Joins it to the last ones where it can, so that a sweep over tiles leaves one rectangle.
    void add(const Access& access);
    /// Makes `home` the only place of those bytes, and empties the log.
    void tell(SegmentMap& memory, Copy& home, CopyCounter& copies);

private:
    std::vector<Footprint> written_;
};

} // namespace ceria::detail
