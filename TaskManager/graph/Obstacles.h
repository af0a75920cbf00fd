#pragma once

// The marks and failures that keep a task from running.

#include "graph/Bundle.h"
#include "graph/Failure.h"
#include "graph/Task.h"

#include <algorithm>

namespace ceria::detail {

inline bool is_marked_for(const Task& task, const Segment& segment) {
    if (!segment.mark || segment.tenure != Tenure::lent) return segment.mark != nullptr;
    const Failure& mark = *segment.mark;
    return task.node.serial < (task.group == mark.keeper ? mark.cleared_from : mark.lifted_from);
}

/// Whether the task is a loop that holds the segment only because it lies between the rows of its members' tiles.
inline bool is_gap_in_loop(const Task& task, const Segment& segment) {
    const auto meets_it = [&](const Bundle::Range& range) { return range.region.meets(segment.region()); };
    return task.loop() != nullptr && std::ranges::none_of(task.bundle()->loop_ranges, meets_it);
}

/// Visits the failures for which a task cannot run: the marks that it would read, and those of tasks that it waits for.
template <class Visit>
void for_each_obstacle(const Task& task, Visit visit) {
    for (const Access& access : task.accesses) {
        if (!access.reads) continue;
        for_each_segment(access, [&](const Segment& segment) {
            // A reduction starts before those ahead of it have ended, so no task's mark can stop it.
            if (is_marked_for(task, segment) && (access.mode != Mode::reduce || segment.mark->is_loss) &&
                !is_gap_in_loop(task, segment))
                visit(segment.mark);
        });
    }
    for (const Task* awaited : task.waits()) {
        // One that is still running belongs to its worker. If it fails, its end has this task looked at again.
        if (awaited->node.stage != Node::Stage::running) for_each_failure(*awaited, visit);
    }
}

} // namespace ceria::detail
