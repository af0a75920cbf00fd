#pragma once

#include "program/Tokens.h"

#include <cstdint>
#include <set>
#include <string_view>

namespace ceria::detail {

/// The alignment that a source may assume of any buffer by viewing it as another type: 1 if it has no way to, else
/// that of the widest built-in type that it names. It errs on the large side, since a CPU faults on a misaligned
/// vector.
std::uint32_t cast_alignment(const Tokens& tokens);

/// The names that stand only before a subscript or after a `*`, and never where their element's address could be taken.
/// No cast can reach a pointer to numbers that has such a name.
std::set<std::string_view> names_only_indexed(const Tokens& tokens);

} // namespace ceria::detail
