#pragma once

// The task behind `then`. It does nothing, and its post is the program's callback.

#include "graph/Task.h"

namespace ceria::detail {

/// Spawns one that follows those tasks, or else all of that group's. Throws `UsageError` where the caller is a task, a
/// post or a recording. Before it throws anything it waits for the tasks, if the caller may.
void spawn_continuation(Runtime& runtime, std::span<Task* const> tasks, Group* group, Job job, Function post);

} // namespace ceria::detail
