#pragma once

#include "gpu/Device.h"

#include <ceria/Config.h>

#include <memory>

namespace ceria::detail {

/// The devices of every OpenCL platform. The loader is not called until they are asked for.
std::unique_ptr<Backend> make_opencl_backend(const Config& config);

} // namespace ceria::detail
