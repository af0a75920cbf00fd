#pragma once

// The task behind the HTask that `Recording::spawn` returns. It costs Core nothing, since it is never spawned: each
// call of the handle's passes on to the replay's own tasks.

#include "api/TaskPool.h"

#include <exception>
#include <span>

namespace ceria::detail {

inline bool is_replay_handle(const Task& task) {
    return task.as<role::Handle>() != nullptr;
}

/// Those that a handle stands for.
inline std::span<Task* const> tasks_of(Task* const& task) {
    return is_replay_handle(*task) ? task->waits() : std::span(&task, 1);
}

/// One that stands for no task yet.
CountedTask make_replay_handle(Runtime& runtime);
/// For a task that has been spawned or recorded. Those that have succeeded meanwhile are let go of.
void add_to_replay(Task& handle, Task& task);

/// As `wait_for_group`: all the replay's errors count as seen, and the first cause is returned.
std::exception_ptr wait_for_replay(const Task& handle);

} // namespace ceria::detail
