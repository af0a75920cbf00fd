#pragma once

#include <memory>

namespace ceria::detail {

class Runtime;

/// Has the main thread finish this manager's kernels when it leaves `main` or calls `exit`, before any static object is
/// destroyed, and then keeps its tasks from the devices. A driver is loaded after a static manager is made, so it is
/// torn down before that manager's destructor could wait.
///
/// It does nothing on another thread, or if `manager` is on the stack, since `exit` never destroys that one.
void finish_before_exit(const std::shared_ptr<Runtime>& runtime, const void* manager);

} // namespace ceria::detail
