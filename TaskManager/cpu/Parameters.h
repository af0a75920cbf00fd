#pragma once

#include "graph/Task.h"

#include <cstddef>

namespace ceria::detail {

/// Checks a task's arguments against its CPU function's parameters, and sets `omits_locals`. Throws `ArgumentError`.
void check_parameters(Task& task);

/// Where a `local` argument starts in a call's memory for those. Past the last argument, the size of that memory.
std::size_t local_offset(const Task& task, std::size_t argument);

} // namespace ceria::detail
