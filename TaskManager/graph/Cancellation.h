#pragma once

#include "graph/Group.h"
#include "graph/Task.h"

#include <exception>

namespace ceria::detail {

// Any thread may ask these of an unfinished task.

bool has_stopped_ancestor(const Task& task);

/// Whether the program has cancelled it, its group or an ancestor, or an ancestor has run out of time.
inline bool is_cancelled(const Task& task) {
    if (task.has(Task::cancelled)) return true;
    if (task.group != nullptr && task.group->is_cancelled.load(std::memory_order_relaxed)) return true;
    return task.parent != nullptr && has_stopped_ancestor(task);
}

/// When its CPU function should have returned. The end of time if it has no timeout or has not started.
Clock::time_point deadline_of(const Task& task);

std::exception_ptr cancelled_error(const Task& task);

} // namespace ceria::detail
