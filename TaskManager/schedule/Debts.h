#pragma once

// Which task must bring written bytes back to the host.

#include "graph/Task.h"

namespace ceria::detail {

/// Whether the task that last wrote a segment on a device must bring it home.
///
/// Where a later task is due to write the bytes the debt passes to it, unless the host will want them first.
inline bool owes(const Task& task, const Segment& segment) {
    // A loop pays its other debts after its last round.
    if (const auto* const loop = task.loop())
        return loop->flag.meets(segment.region()) || segment.goes_through(host_place);
    const bool is_last = is_last_to_write(task, segment);
    if ((is_last && segment.is_written_back()) || task.looks_at_outputs() || segment.goes_through(host_place))
        return true;
    return task.node.feeds_host && segment.users > segment.device_users && (is_last || segment.tenure == Tenure::lent);
}

/// Whether a task that did not write an output back with its kernel must bring it home before it ends.
inline bool is_owed_by(const Task& task, const Segment& segment) {
    // Behind a view every task counts as the last. But a later one may be writing the bytes now, as a straggler.
    const bool is_last = is_last_to_write(task, segment) && segment.residence.written_by <= task.node.serial;
    return (is_last && segment.is_written_back()) || task.looks_at_outputs();
}

} // namespace ceria::detail
