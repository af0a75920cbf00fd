#pragma once

#include "graph/Group.h"
#include "graph/Task.h"

#include <exception>

namespace ceria::detail {

// Any thread may ask these of an unfinished task.

/// Whether the program has cancelled it, its group or an ancestor, or an ancestor has run out of time.
bool is_cancelled_with_others(const Task& task);

inline bool is_cancelled(const Task& task) {
    return task.has(Task::cancelled) ||
           ((task.group != nullptr || task.parent != nullptr) && is_cancelled_with_others(task));
}

/// When its CPU function should have returned. The end of time if it has no timeout or has not started.
Clock::time_point deadline_of(const Task& task);

std::exception_ptr cancelled_error(const Task& task);

} // namespace ceria::detail
