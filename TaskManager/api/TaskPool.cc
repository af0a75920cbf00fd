#include "api/TaskPool.h"

#include "api/Preparation.h"
#include "api/Runtime.h"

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
    if (task.has_extras) task.extras->clear();
}

/// A loop, since a chain of `wait_for` can be longer than the stack is deep.
void TaskPool::empty_from(std::size_t first, std::vector<Task*>& freed) {
    for (std::size_t i = first; i < freed.size(); ++i) empty(*freed[i], freed);
}

TaskPool::TaskPool() : reserve_(reserve_for(0)) {}

Task& TaskPool::take() {
    std::unique_lock lock(lock_);
    if (pool_.is_exhausted() || MemoryReserve::is_depleted()) [[unlikely]]
        reserve_.grow_to(reserve_for(pool_.size()));
    Task& task = pool_.take();
    const Task* const upcoming = pool_.upcoming(prefetch_distance - 1);
    lock.unlock();
    if (upcoming != nullptr) {
        // The task that was here last is likely of the same kind as those to come.
        prefetch_filled_part(*upcoming, task);
        prefetch_for_write(&upcoming->command, &upcoming->line);
    }

    task.handles.store(1, std::memory_order_relaxed);
    task.state.store(Task::State::created, std::memory_order_relaxed);
    task.phase = Task::Phase::function;
    if (task.has_range) task.global = task.local = {};
    task.has_extras = task.has_waits = task.has_locals = false;
    task.has_range = task.is_empty = false;
    task.has_trail.store(false, std::memory_order_relaxed);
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

void TaskPool::take_back(Task& task) {
    if (task.runtime->is_inherited()) return;
    const OnShortage shortage(OnShortage::persist);
    std::vector<Task*> others;
    empty(task, others);
    empty_from(0, others);
    if (!others.empty()) give(others);
    const std::array<Task*, 1> last{&task};
    give(last);
}

void TaskPool::give(std::vector<Task*>& freed) {
    give(std::span(freed));
    freed.clear();
}

void TaskPool::give(std::span<Task* const> freed) {
    std::shared_ptr<void> owner; // Goes after the lock, which it may destroy.
    const std::lock_guard lock(lock_);
    pool_.give(freed);
    if (owner_ && pool_.all_free()) owner = std::move(owner_);
}

void ReleaseTask::operator()(Task* task) const {
    task->runtime->tasks().release(*task);
}

std::shared_ptr<const Task> TaskPool::share(Task& task) {
    task.handles.fetch_add(1, std::memory_order_relaxed);
    return CountedTask(&task);
}

void TaskPool::keep_until_unused(std::shared_ptr<void> owner) {
    const std::lock_guard lock(lock_);
    if (!pool_.all_free()) owner_ = std::move(owner);
}

} // namespace ceria::detail
