#include "api/TaskPool.h"

#include "api/Preparation.h"
#include "api/Runtime.h"
#include "graph/Prefetch.h"

#include <mutex>
#include <utility>

namespace ceria::detail {

namespace {

/// What the tasks may need in order to end: their edges and segments, and the texts of their errors if all fail.
std::size_t reserve_for(std::size_t tasks) {
    return 8 * MiB + tasks * KiB;
}

} // namespace

/// Lets go of all that a free task owns, and adds the tasks that this frees in turn.
void TaskPool::empty(Task& task, std::vector<Task*>& freed) {
    if (task.has(Task::made_buffer)) task.runtime->buffers().forget_maker(task);
    if (task.error) task.error = nullptr;
    if (task.failure) task.failure = nullptr;
    if (task.owns_callable()) task.callable.reset();
    if (task.holds_buffers) drop_buffers(task);
    for (Task* awaited : task.waits()) {
        if (drop_count(*awaited)) freed.push_back(awaited);
    }
    if (task.has_extras) task.extras->clear_arguments();
    if (task.has_settings) task.extras->clear_settings();
    // A pooled task would otherwise keep the largest bundle's ranges that it ever had.
    if (task.accesses.capacity() > 256) {
        task.accesses.clear();
        task.accesses.shrink_to_fit();
    }
}

/// A loop, since a chain of `wait_for` can be longer than the stack is deep.
void TaskPool::empty_from(std::size_t first, std::vector<Task*>& freed) {
    for (std::size_t i = first; i < freed.size(); ++i) empty(*freed[i], freed);
}

TaskPool::TaskPool(std::size_t workers, std::function<void()> on_overgrown)
    : pool_(workers), reserve_(reserve_for(0)), on_overgrown_(std::move(on_overgrown)) {}

Task& TaskPool::take_checked(Pool<Task>& pool) {
    if (pool.is_exhausted() || MemoryReserve::is_depleted()) [[unlikely]]
        reserve_.grow_to(reserve_for(pool.size()));
    return pool.take();
}

[[gnu::noinline]] Task& TaskPool::take_from_pool(std::int32_t worker) {
    return pool_.with_pool([&](Pool<Task>& pool) -> Task& {
        Task& task = take_checked(pool);
        if (worker != SharedPool<Task>::no_shelf) pool_.stock(worker);
        return task;
    });
}

[[gnu::noinline]] Task& TaskPool::take_from_stock() {
    TaskStock& stock = stocks_.of_this_thread();
    const std::lock_guard lock(stock.lock);
    if (stock.size() <= prefetch_distance || MemoryReserve::is_depleted()) [[unlikely]] {
        if (stock.is_closed) return take_from_pool(SharedPool<Task>::no_shelf);
        pool_.with_pool([&](Pool<Task>& pool) {
            stock.push(take_checked(pool));
            while (stock.size() < TaskStock::capacity && !pool.is_exhausted()) stock.push(pool.take());
        });
    }
    Task& task = stock.pop();
    // The task that was here last is likely of the same kind as those to come.
    prefetch_outer_parts<sizeof(Particulars) / cache_line>(task, [&](std::size_t ahead) { return stock.ahead(ahead); });
    if (const Task* const upcoming = stock.ahead(prefetch_distance)) {
        prefetch_filled_part(*upcoming, task);
        prefetch_for_write(&upcoming->command, &upcoming->line);
    }
    return task;
}

void TaskPool::keep_until_unused(std::shared_ptr<void> owner) {
    for (TaskStock& stock : stocks_.all) {
        const std::lock_guard lock(stock.lock);
        stock.is_closed = true;
        while (stock.size() != 0) pool_.give(stock.pop(), SharedPool<Task>::no_shelf);
    }
    pool_.keep_until_unused(std::move(owner));
}

void TaskPool::take_back_in_full(Task& task, std::int32_t worker) {
    if (task.runtime->is_inherited()) return;
    if (owns_anything(task)) empty_one(task);
    // First, since the manager may be gone once the task is back.
    if (is_overgrown()) on_overgrown_();
    pool_.give(task, worker);
}

[[gnu::noinline]] void TaskPool::empty_one(Task& task) {
    const OnShortage shortage(OnShortage::persist);
    std::vector<Task*> others;
    empty(task, others);
    empty_from(0, others);
    if (!others.empty()) give(others);
}

void TaskPool::give(std::vector<Task*>& freed) {
    pool_.give(freed);
    freed.clear();
}

void ReleaseTask::operator()(Task* task) const {
    task->runtime->tasks().release(*task);
}

std::shared_ptr<const Task> TaskPool::share(Task& task) {
    task.handles.fetch_add(1, std::memory_order_relaxed);
    return CountedTask(&task);
}

} // namespace ceria::detail
