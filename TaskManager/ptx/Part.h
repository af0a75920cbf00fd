#pragma once

#include "program/Signature.h"
#include "ptx/Module.h"

#include <string_view>

namespace ceria::detail {

/// A part's own helpers and tables have names that start so, and each part gets another start when they are merged.
inline constexpr std::string_view part_prefix = "ceria__own_";

/// Gives a kernel that `is_rewritten` its `part`, or else sets `why_not_merged`. `options` are those of its source.
void add_merge_part(const PtxModule& module, std::string_view options, Signature& kernel);

} // namespace ceria::detail
