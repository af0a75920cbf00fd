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

bool has_cancelled_ancestor(const Task& task);

/// Whether the program has cancelled it, its group or an ancestor, or an ancestor has run out of time.
[[gnu::always_inline]] inline bool is_cancelled(const Task& task) {
    if (is_cancelled_itself(task)) return true;
    if (task.parent == nullptr) return false;
    const Clock::time_point deadline = task.lineage.deadline;
    return (*task.cancels != 0 && has_cancelled_ancestor(task)) ||
           (deadline != Clock::time_point::max() && Clock::now() >= deadline);
}

/// When its CPU function should have returned. The end of time if it has no timeout or has not started.
Clock::time_point deadline_of(const Task& task);

std::exception_ptr cancelled_error(const Task& task);

/// Whether a task that has not started is not to: it is cancelled, or past the time of `set_deadline`.
[[gnu::always_inline]] inline bool is_called_off(const Task& task) {
    return is_cancelled(task) || (task.has_deadline && Clock::now() >= task.start_by);
}
/// The error of such a task.
std::exception_ptr called_off_error(const Task& task);

} // namespace ceria::detail
