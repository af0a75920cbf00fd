#pragma once

#include "api/Registry.h"
#include "cpu/Execution.h"
#include "gpu/DeviceSet.h"
#include "graph/Task.h"

#include <functional>
#include <span>

namespace ceria::detail {

/// Gives a new task its positional arguments, copying the values. Throws `ArgumentError` for an impossible range.
void set_arguments(Task& task, std::span<const Argument> arguments);

/// Has the task keep the argument's Buffer alive, if it has one. Throws `UsageError` if that is another manager's.
void keep_buffer(Task& task, const Argument& argument);
/// Lets go of the Buffers that a task's accesses name.
void drop_buffers(Task& task);

/// What a post spawns joins its task's group, unless it has one. `frame` is the post's.
void join_posts_group(Task& task, const Frame& frame);

/// Makes a task ready for Core, on the spawning thread: it finds the command, lays out the indexed form, and checks
/// all that needs no device. If it throws, the task can be mended and prepared again.
///
/// `frame` is the function or post that spawns it, if any.
void prepare(Task& task, Registry& registry, unsigned cpu_workers, const Frame* frame);

/// The checks of `prepare` that do not depend on when or by whom a replay spawns the task. `is_fellow` tells the
/// tasks of the same recording.
void prepare_to_record(Task& task, Registry& registry, unsigned cpu_workers,
                       const std::function<bool(const Task&)>& is_fellow);

/// For a task that only a device can run: throws `NoWorker` or `OutOfMemory` if what is known of the devices so far
/// shows that none can. It looks for them first if the task is set to any but the first.
void check_devices(const Task& task, DeviceSet& devices);

} // namespace ceria::detail
