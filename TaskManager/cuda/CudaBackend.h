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

/// The cards that the driver has and NVRTC compiles for, not yet opened. A card needs no NVRTC if the process has
/// embedded builds, or if the devices setting names CUDA.
std::vector<std::unique_ptr<Device>> find_cuda_devices(const Config& config);

/// Why `find_cuda_devices` finds none, with the cure. Empty if it finds some.
std::string why_no_cuda();

/// Builds a source for cards of one architecture, such as 90, and needs no card or driver. It takes an embedded build
/// if one fits. The result's `original` is for the driver to load, and has all forms of each kernel. Throws
/// `BuildError` with the log, or if a compiler is missing.
StoredProgram compile_cuda(const KernelSource& source, int architecture);

/// The same for a card that is elsewhere. It always needs the toolkit, and the result's `original` is PTX, which serves
/// later cards too.
StoredProgram compile_cuda_ahead(const KernelSource& source, int architecture);

} // namespace ceria::detail
