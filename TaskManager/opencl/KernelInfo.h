#pragma once

#include "opencl/OpenCl.h"
#include "program/Signature.h"

#include <string>
#include <string_view>
#include <vector>

namespace ceria::detail {

/// PoCL 3.1 has a macro for each built-in function that puts this before its name. It thereby also renames a kernel
/// called `dot` and a parameter called `step`.
inline constexpr std::string_view pocl_rename_prefix = "_cl_";

std::vector<std::string> kernel_names(const cl::Program& program);

/// What the driver says of a kernel that was built from source with `-cl-kernel-arg-info`. Only built-in types are
/// resolved. The row and the data alignments are not set.
Signature query_signature(const cl::Program& program, const cl::Device& device, const std::string& name);

} // namespace ceria::detail
