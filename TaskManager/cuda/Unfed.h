#pragma once

#include "program/Signature.h"
#include "ptx/Module.h"

#include <span>
#include <string_view>

namespace ceria::detail {

/// Sets the `why_not_run` of each kernel that needs what no task can give: a variable that only the host could set, a
/// texture or surface object, or a pointer inside an argument. `source` is the text that the module was compiled from.
void refuse_unfed(std::span<Signature> kernels, const PtxModule& module, std::string_view source);

} // namespace ceria::detail
