#pragma once

#include "Harness.h"
#include "peers/OpenCl.h"
#include "problems/Arrays.h"

namespace bench {

inline constexpr const char* ceriums_way_name = "Cerium's way";

/// For each piece: new buffers, a new kernel object, and blocking copies. The program is built once.
Contender ceriums_way(const OpenCl& opencl, Transform& problem);

} // namespace bench
