#pragma once

// A task's work-groups on one device. A task that the device could not run gets an `ArgumentError`.

#include "gpu/Device.h"
#include "graph/Task.h"

namespace ceria::detail {

/// With the local size that the task or its kernel states, or else one of Ceria's choice.
LaunchShape choose_shape(const Task& task, const Signature& signature, const DeviceLimits& limits);
/// Returns whether it is so near the limit that the driver's own padding could tip it over.
bool check_local_memory(const Task& task, const Signature& signature, const DeviceLimits& limits);
/// Whether a driver may refuse so many work-groups.
bool has_unsure_grid(const LaunchShape& shape);

} // namespace ceria::detail
