#pragma once

#include <memory>

namespace ceria::detail {

class Runtime;

/// Keeps `exit` from tearing a driver down under this manager. The exiting thread waits for what the drivers are doing,
/// and holds further work back from them. Call it for each new manager.
void guard_against_exit(const std::shared_ptr<Runtime>& runtime);

/// Has `exit` let the manager's tasks finish first. Call it on each thread that registers a kernel.
///
/// A driver is loaded after a static manager is made, so it is torn down before that manager's destructor could wait.
/// If this is called on the main thread, that thread finishes the kernels when it leaves `main` or calls `exit`, and
/// then keeps the manager's tasks from the devices. It does not finish them if `manager` is on its stack, since `exit`
/// never destroys that one. Any other `exit` waits for tasks as `is_left_to_the_process` does.
void finish_before_exit(const Runtime& runtime, const void* manager);

/// Call it when a driver has been loaded or has compiled, and so may have made static objects.
void renew_exit_guard();

/// Whether a destructor must return without its wait, and leave what it owns alive. That is so in a forked child, and
/// where `exit` runs on a thread other than the main one: a task may be waiting for that very thread, and the main
/// thread may still be using the manager. Tasks are first waited for as long as they keep ending.
bool is_left_to_the_process(Runtime& runtime);

} // namespace ceria::detail
