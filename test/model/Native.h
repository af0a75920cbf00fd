#pragma once

#include <ceria/TaskManager.h>

namespace ceria::model {

/// Registers the command of `Code::native`, which has one output. It launches a kernel that it builds for itself.
void register_native_command(TaskManager& manager);

} // namespace ceria::model
