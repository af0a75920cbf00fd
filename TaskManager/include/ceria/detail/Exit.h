#pragma once

#include <ceria/detail/Export.h>

namespace ceria::detail {

/// Whether the calling thread is inside `exit`, and is not the main thread. It takes a few microseconds.
CERIA_API bool is_exiting_off_main_thread();

/// Whether such an `exit` has stopped the devices of a manager with unfinished tasks, which may then never end.
CERIA_API bool has_exit_stranded_tasks();

} // namespace ceria::detail
