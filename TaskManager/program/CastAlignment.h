#pragma once

#include "program/Tokens.h"

#include <cstdint>

namespace ceria::detail {

/// The alignment that a source may assume of any buffer by viewing it as another type: 1 if it has no way to, else
/// that of the widest built-in type that it names. It errs on the large side, since a CPU faults on a misaligned
/// vector.
std::uint32_t cast_alignment(const Tokens& tokens);

} // namespace ceria::detail
