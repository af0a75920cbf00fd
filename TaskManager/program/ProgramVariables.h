#pragma once

#include "program/Tokens.h"

namespace ceria::detail {

/// Whether the source seems to declare a variable that outlives a launch and is not `constant`, as OpenCL C 2.0
/// allows. A declaration that a macro makes is not seen.
[[nodiscard]] bool declares_program_variable(const Tokens& tokens);

} // namespace ceria::detail
