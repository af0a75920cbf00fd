#pragma once

#include "graph/Group.h"
#include "graph/Task.h"

#include <exception>

namespace ceria::detail {

// Any thread may ask these of an unfinished task.

/// Whether the program has cancelled it or its group.
inline bool is_cancelled_itself(const Task& task) {
    return task.has(Task::cancelled) ||
           (task.group != nullptr && task.group->is_cancelled.load(std::memory_order_relaxed));
}

bool has_stopped_ancestor(const Task& task);

/// Whether the program has cancelled it, its group or an ancestor, or an ancestor has run out of time.
[[gnu::always_inline]] inline bool is_cancelled(const Task& task) {
    if (is_cancelled_itself(task)) return true;
    return task.parent != nullptr && (task.lineage.timed != nullptr || *task.cancels != 0) &&
           has_stopped_ancestor(task);
}

/// When its CPU function should have returned. The end of time if it has no timeout or has not started.
Clock::time_point deadline_of(const Task& task);

/// The earliest among those of its ancestors.
Clock::time_point deadline_above(const Task& task);

std::exception_ptr cancelled_error(const Task& task);

} // namespace ceria::detail
