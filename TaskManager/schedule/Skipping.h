#pragma once

// The errors that a task gets from the marks on its ranges.

#include "graph/Graph.h"
#include "graph/Task.h"

namespace ceria::detail {

/// What a device has lost of the values in a task's outputs, or null.
const Failure* loss_among_outputs(const Task& task);

/// If a device has lost what a task's outputs held, and the task has not replaced it, it is the one left to say so.
void report_loss(Task& task);

/// A skipped task looks again each time, since the predecessors that have ended meanwhile may have left other marks.
void look_for_marks(Task& task);

inline void skip_if_marked(const Graph& graph, Task& task) {
    if (graph.has_had_failure()) look_for_marks(task);
}

} // namespace ceria::detail
