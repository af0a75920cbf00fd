#pragma once

// Whether a task's arguments suit a kernel's parameters. Each check throws `ArgumentError`.

#include "gpu/Device.h"
#include "graph/Task.h"

#include <string>

namespace ceria::detail {

[[noreturn]] void refuse_arguments(const Task& task, const std::string& cause);
/// A parameter for a message: ``saxpy.cl declares `float a` ``.
std::string declared(const Kernel& kernel, const KernelParameter& parameter);

/// That any task could run it.
void check_kernel(const Task& task, const Kernel& kernel);
void check_arguments(const Task& task, const Kernel& kernel);

} // namespace ceria::detail
