#pragma once

#include "program/Signature.h"
#include "ptx/Module.h"

#include <span>
#include <string_view>

namespace ceria::detail {

/// Finds what each kernel needs besides values and ranges. That makes its texture and surface objects images, and gives
/// it its `variables`. One that needs what no task can give, such as a pointer inside an argument, gets its
/// `why_not_run`. `source` is the text that the module was compiled from.
void find_needs(std::span<Signature> kernels, const PtxModule& module, std::string_view source);

/// Adds a place to the rows for each variable that is unset, if the kernel needs any. Call it once they are laid out.
void lay_out_symbols(Signature& kernel);

} // namespace ceria::detail
