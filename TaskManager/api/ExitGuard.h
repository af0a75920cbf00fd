#pragma once

#include <memory>

namespace ceria::detail {

class Runtime;

/// Keeps `exit` from tearing a driver down under this manager's kernels.
///
/// The main thread finishes them when it leaves `main` or calls `exit`, before any static object is destroyed, and then
/// keeps the manager's tasks from the devices. A driver is loaded after a static manager is made, so it is torn down
/// before that manager's destructor could wait. That holds only if this is called on the main thread, and `manager` is
/// not on the stack, since `exit` never destroys that one.
///
/// Another thread that calls `exit` waits for tasks as `is_left_to_the_process` does, and then halts the devices.
void finish_before_exit(const std::shared_ptr<Runtime>& runtime, const void* manager);

/// Call it when a driver has been loaded or has compiled, and so may have made static objects.
void renew_exit_guard();

/// Whether a destructor must return without its wait, and leave what it owns alive. That is so in a forked child, and
/// where `exit` runs on a thread other than the main one: a task may be waiting for that very thread, and the main
/// thread may still be using the manager. Tasks are first waited for as long as they keep ending.
bool is_left_to_the_process(Runtime& runtime);

} // namespace ceria::detail
