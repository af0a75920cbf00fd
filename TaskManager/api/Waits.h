#pragma once

#include "api/Runtime.h"

#include <ceria/Error.h>

#include <exception>
#include <vector>

namespace ceria::detail {

// Each wait throws `UsageError` where it could never end, and returns the error that its caller should throw.
// None throws for lack of memory, which would unwind past arrays that its tasks still use.

std::exception_ptr wait_for_task(Task& task);
std::exception_ptr wait_for_group(Runtime& runtime, Group& group, bool counts_cancellations);
/// Ends a group that has had its last wait. That may destroy the runtime.
void release_group(Runtime& runtime, Group& group);
std::exception_ptr wait_for_all(Runtime& runtime);

/// As `wait_for_task`, but the program learns nothing from it.
void await_task(Task& task);
/// The same for `wait_for_group`.
void await_group(Runtime& runtime, Group& group);

/// Whether the task has ended, for a caller that passes the answer on to the program.
bool show_if_ended(Task& task);

/// Counts one more task in a group that `is_limited`, once it has room or at once if the caller may not wait.
void take_room_in(Runtime& runtime, Group& group, const Frame* frame);

/// The failures that the latest wait for a group reported.
std::vector<TaskFailure> reported_failures(Runtime& runtime, const Group& group);

} // namespace ceria::detail
