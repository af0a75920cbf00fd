#pragma once

#include "gpu/Device.h"

#include <ceria/Config.h>

#include <memory>
#include <vector>

namespace ceria::detail {

/// Keeps `Config::opencl_context` alive, if that is set. Throws `UsageError` if it is no context.
std::shared_ptr<void> retain_opencl_context(const Config& config);

/// The devices of that context, or else of every OpenCL platform, not yet opened.
std::vector<std::unique_ptr<Device>> find_opencl_devices(const Config& config);

} // namespace ceria::detail
