#pragma once

#include "program/Tokens.h"

#include <vector>

namespace ceria::detail {

/// The `constant` of each pointer type that the source spells, provided that they all seem to point into kernels'
/// arguments, so that they can move to global memory together. None if one may point at a variable or a string.
///
/// A wrong guess only fails a build, since no pointer converts between the two address spaces.
[[nodiscard]] std::vector<Token> movable_constant_pointers(const Tokens& tokens);

} // namespace ceria::detail
