#pragma once

#include "api/TaskStocks.h"
#include "cpu/Execution.h"
#include "graph/Task.h"
#include "support/MemoryReserve.h"
#include "support/SharedPool.h"

#include <functional>
#include <memory>
#include <vector>

namespace ceria::detail {

/// A manager's tasks, reused so that creating one allocates nothing. Thread-safe.
class TaskPool {
public:
    /// `on_overgrown` should have `shrink` called soon. Whoever calls `give` looks after that itself.
    TaskPool(std::size_t workers, std::function<void()> on_overgrown);

    /// A task in its first state, with one count. Throws `OutOfMemory` unless there is room to see it to its end.
    /// `worker` is the calling CPU worker, or -1.
    Task& take(std::int32_t worker);

    /// Drops one count. A task that this frees is added to `freed`, for `give`.
    static void release(Task& task, std::vector<Task*>& freed) {
        if (!drop_count(task)) return;
        freed.push_back(&task);
        if (owns_anything(task)) empty_from(freed.size() - 1, freed);
    }
    /// The same for the tasks that an ending one has waited for.
    static void release_waits(Task& task, std::vector<Task*>& freed) {
        if (!task.has_waits) return;
        for (Task* awaited : task.awaited) release(*awaited, freed);
        task.has_waits = false;
    }
    /// Takes back freed tasks, and empties the vector.
    void give(std::vector<Task*>& freed);
    /// Drops one count of a handle. That may destroy the pool.
    void release(Task& task) {
        if (drop_count(task)) take_back(task, Frame::cpu_of(Frame::current(*task.runtime)));
    }
    void release(Task& task, std::int32_t worker) {
        if (drop_count(task)) take_back(task, worker);
    }
    /// Frees most of the tasks that a flood has left. Nothing may point at a free task.
    void shrink() { pool_.shrink(); }
    /// How many tasks it has memory for.
    std::size_t size() {
        return pool_.with_pool([](const Pool<Task>& pool) { return pool.size(); });
    }
    [[nodiscard]] bool is_overgrown() const { return pool_.is_overgrown(); }

    /// Adds a count, which the result drops when it goes.
    static std::shared_ptr<const Task> share(Task& task);

    /// Holds `owner`, and with it this pool, until every task is back. So a handle can outlive its manager.
    void keep_until_unused(std::shared_ptr<void> owner);

private:
    static bool drop_count(Task& task) {
        // The only holder needs no atomic step, since nobody is left who could add a count.
        return task.handles.load(std::memory_order_acquire) == 1 ||
               task.handles.fetch_sub(1, std::memory_order_acq_rel) == 1;
    }
    static bool owns_anything(const Task& task) {
        return task.has_extras || task.has_waits || task.holds_buffers || task.has(Task::made_buffer) || task.error ||
               task.failure || task.owns_callable();
    }
    static void empty(Task& task, std::vector<Task*>& freed);
    static void empty_from(std::size_t first, std::vector<Task*>& freed);
    Task& take_checked(Pool<Task>& pool);
    Task& take_from_pool(std::int32_t worker);
    Task& take_from_stock();
    void take_back(Task& task, std::int32_t worker) {
        if (worker < 0 || owns_anything(task) || !pool_.try_shelve(task, worker)) take_back_in_full(task, worker);
    }
    void take_back_in_full(Task& task, std::int32_t worker);
    void empty_one(Task& task);

    SharedPool<Task> pool_;
    TaskStocks stocks_;
    MemoryReserve reserve_; ///< Under the pool's lock.
    std::function<void()> on_overgrown_;
};

[[gnu::always_inline]] inline Task& TaskPool::take(std::int32_t worker) {
    Task* const shelved = worker >= 0 && !MemoryReserve::is_depleted() ? pool_.take_shelved(worker) : nullptr;
    Task& task = shelved != nullptr ? *shelved : worker >= 0 ? take_from_pool(worker) : take_from_stock();
    task.handles.store(1, std::memory_order_relaxed);
    task.state.store(Task::State::created, std::memory_order_relaxed);
    task.phase = Task::Phase::function;
    if (task.has_range) task.global = task.local = {};
    task.has_extras = task.has_settings = task.has_deadline = task.has_waits = task.has_locals = false;
    task.has_range = task.is_empty = task.commutes = task.is_copy = task.reduces = false;
    task.particular_arguments = 0;
    task.has_trail.store(false, std::memory_order_relaxed);
    if (task.has_spawned.load(std::memory_order_relaxed)) task.family.restart();
    task.has_spawned.store(false, std::memory_order_relaxed);
    task.flags.store(0, std::memory_order_relaxed);
    task.where = ANY;
    task.function = nullptr;
    task.kernel = nullptr;
    task.parent = nullptr;
    task.group = nullptr;
    task.epoch = 0;
    task.accesses.clear();
    return task;
}

struct ReleaseTask {
    void operator()(Task* task) const;
};
/// One count of a task.
using CountedTask = std::unique_ptr<Task, ReleaseTask>;

} // namespace ceria::detail
