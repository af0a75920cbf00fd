#include <ceria/detail/Outside.h>

#include "api/Runtime.h"

namespace ceria::detail {

void Outside::prepare(HTask& task, bool is_brief) {
    task.set_cpu(IO_ANY).task().more().is_brief = is_brief;
}

// The task is held as if by a child that the workers keep.
Task& Outside::keep_open(SchedTask& running) {
    Task& task = running.task_;
    task.has_spawned.store(true, std::memory_order_relaxed);
    task.family.add_hold();
    return task;
}

void Outside::end(Task& open, const std::exception_ptr& error) {
    const OnShortage shortage(OnShortage::persist);
    if (error) open.extras->outside_error = error;
    if (open.family.drop_hold()) open.runtime->return_to_core(open);
}

void Outside::set_poller(TaskManager& manager, Poller* poller) {
    manager.runtime_->cpu().poller().set(poller);
}

bool Outside::has_sleeping_worker(const TaskManager& manager) {
    return manager.runtime_->cpu().has_sleeper();
}

} // namespace ceria::detail
