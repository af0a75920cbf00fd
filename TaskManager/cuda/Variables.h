#pragma once

#include "program/Signature.h"
#include "ptx/Module.h"

#include <string_view>
#include <vector>

namespace ceria::detail {

/// The `__constant__` and `__device__` variables that a task can name. `source` is the text that the module was
/// compiled from.
std::vector<KernelVariable> variables_of(const PtxModule& module, std::string_view source);

} // namespace ceria::detail
