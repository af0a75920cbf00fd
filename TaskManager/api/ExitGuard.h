#pragma once

#include <memory>

namespace ceria::detail {

class Runtime;

/// Has the main thread finish this manager's work when it leaves `main` or calls `exit`, before any static object is
/// destroyed. A driver is loaded after a static manager is made, so it is torn down before that manager's destructor
/// could wait. On any other thread this does nothing.
void finish_before_exit(const std::shared_ptr<Runtime>& runtime);

} // namespace ceria::detail
