#include "graph/Cancellation.h"

#include <ceria/Error.h>

namespace ceria::detail {

namespace {

/// A `Family::verdict` that holds for good.
constexpr std::uint64_t cancelled_verdict = UINT64_MAX;

} // namespace

/// Each ancestor that is asked keeps the answer, so that depth costs nothing until the next cancel.
bool has_cancelled_ancestor(const Task& task) {
    const std::uint64_t cancels = *task.cancels;
    const auto is_settled = [&](const Task& elder) {
        return elder.family.verdict.load(std::memory_order_relaxed) >= cancels;
    };
    Task* top = task.parent;
    while (top != nullptr && !is_settled(*top) && !is_cancelled_itself(*top)) top = top->parent;
    const bool is_cancelled = top != nullptr && (is_cancelled_itself(*top) || top->family.verdict == cancelled_verdict);
    for (Task* elder = task.parent; elder != top; elder = elder->parent)
        elder->family.verdict.store(is_cancelled ? cancelled_verdict : cancels, std::memory_order_relaxed);
    return is_cancelled;
}

Clock::time_point deadline_of(const Task& task) {
    return task.has_timeout() ? task.extras->deadline.load() : Clock::time_point::max();
}

std::exception_ptr cancelled_error(const Task& task) {
    return std::make_exception_ptr(Cancelled(describe(task) + " was cancelled"));
}

std::exception_ptr called_off_error(const Task& task) {
    if (!task.has_deadline || is_cancelled(task)) return cancelled_error(task);
    return std::make_exception_ptr(Timeout(describe(task) + " had not started by its deadline"));
}

} // namespace ceria::detail
