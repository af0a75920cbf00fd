#pragma once

// Reads that take only part of a segment. `SegmentMap::cover_loosely` says why there are any.

#include "graph/Segment.h"

namespace ceria::detail {

/// Adds a read that meets the segment to its `partial_reads`, and returns true, unless it takes all of it.
bool note_if_partial(Segment& segment, Task& task, Access& access);

/// Whether some are of unfinished tasks. The last one then is.
bool has_partial_reads(Segment& segment);

/// For a segment with no ended readers that has just been cut in two, each with all its users. Takes each partial read
/// off the part that it does not reach.
void share_out_partial_reads(Segment& left, Segment& right);

} // namespace ceria::detail
