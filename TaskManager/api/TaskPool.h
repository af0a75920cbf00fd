#pragma once

#include "graph/Task.h"
#include "support/MemoryReserve.h"
#include "support/Pool.h"
#include "support/SpinLock.h"

#include <memory>
#include <vector>

namespace ceria::detail {

/// A manager's tasks, reused so that creating one allocates nothing. Thread-safe.
class TaskPool {
public:
    TaskPool();

    /// A task in its first state, with one count. Throws `OutOfMemory` unless there is room to see it to its end.
    Task& take();

    /// Drops one count. A task that this frees is added to `freed`, for `give`.
    static void release(Task& task, std::vector<Task*>& freed);
    /// Takes back freed tasks, and empties the vector.
    void give(std::vector<Task*>& freed);
    /// Drops one count of a handle. That may destroy the pool.
    void release(Task& task);

    /// Adds a count, which the result drops when it goes.
    static std::shared_ptr<const Task> share(Task& task);

    /// Holds `owner`, and with it this pool, until every task is back. So a handle can outlive its manager.
    void keep_until_unused(std::shared_ptr<void> owner);

private:
    void give(std::span<Task* const> freed);

    alignas(cache_line) SpinLock lock_;
    Pool<Task> pool_;
    MemoryReserve reserve_;
    std::shared_ptr<void> owner_;
};

struct ReleaseTask {
    void operator()(Task* task) const;
};
/// One count of a task.
using CountedTask = std::unique_ptr<Task, ReleaseTask>;

} // namespace ceria::detail
