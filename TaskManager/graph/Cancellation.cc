#include "graph/Cancellation.h"

#include <ceria/Error.h>

namespace ceria::detail {

bool is_cancelled_with_others(const Task& task) {
    for (const Task* elder = &task; elder != nullptr; elder = elder->parent) {
        if (elder->has(Task::cancelled)) return true;
        if (elder->group != nullptr && elder->group->is_cancelled.load(std::memory_order_relaxed)) return true;
        if (elder != &task && elder->has_timeout() && Clock::now() >= deadline_of(*elder)) return true;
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
