#pragma once

// All that the rest of the library knows of CUDA. It is the same in a library that was built without it.

#include "gpu/Device.h"
#include "program/KernelSource.h"
#include "program/StoredProgram.h"

#include <ceria/Config.h>

#include <memory>
#include <string>
#include <vector>

namespace ceria::detail {

/// The cards that the driver has and NVRTC compiles for, not yet opened. None where either is missing.
std::vector<std::unique_ptr<Device>> find_cuda_devices(const Config& config);

/// Why `find_cuda_devices` finds none, with the cure. Empty if it finds some.
std::string why_no_cuda();

/// Compiles a source for cards of one architecture, such as 90, and needs no card or driver. The result's `original`
/// is a binary with both forms of each kernel. Throws `BuildError` with the log, or if NVRTC is missing.
StoredProgram compile_cuda(const KernelSource& source, int architecture);

} // namespace ceria::detail
