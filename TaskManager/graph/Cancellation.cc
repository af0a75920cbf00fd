#include "graph/Cancellation.h"

#include <ceria/Error.h>

namespace ceria::detail {

bool has_stopped_ancestor(const Task& task) {
    if (!task.may_be_stopped->load(std::memory_order_relaxed)) return false;
    for (const Task* elder = task.parent; elder != nullptr; elder = elder->parent) {
        if (elder->has(Task::cancelled)) return true;
        if (elder->group != nullptr && elder->group->is_cancelled.load(std::memory_order_relaxed)) return true;
        if (elder->has_timeout() && Clock::now() >= deadline_of(*elder)) return true;
    }
    return false;
}

Clock::time_point deadline_of(const Task& task) {
    return task.has_timeout() ? task.extras->deadline.load() : Clock::time_point::max();
}

std::exception_ptr cancelled_error(const Task& task) {
    return std::make_exception_ptr(Cancelled(describe(task) + " was cancelled"));
}

} // namespace ceria::detail
