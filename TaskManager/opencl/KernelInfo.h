#pragma once

#include "opencl/OpenCl.h"
#include "program/Signature.h"

#include <string>
#include <vector>

namespace ceria::detail {

std::vector<std::string> kernel_names(const cl::Program& program);

/// What the driver says of a kernel that was built from source with `-cl-kernel-arg-info`. Only built-in types are
/// resolved. The row and the data alignments are not set.
Signature query_signature(const cl::Program& program, const cl::Device& device, const std::string& name);

} // namespace ceria::detail
