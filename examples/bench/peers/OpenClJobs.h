#pragma once

#include "Harness.h"
#include "problems/Jobs.h"

#include <ceria/DeviceInfo.h>

namespace bench {

/// A plain loop of OpenCL launches on one queue, with a buffer for each part. The jobs must all have the same kernel,
/// and state their local size.
Contender opencl_loop(const ceria::DeviceInfo& device, Jobs& problem);

} // namespace bench
