#pragma once

#include "program/Tokens.h"

#include <set>
#include <string_view>

namespace ceria::detail {

/// The tags and typedef names of the source's types that are packed, or have a member that is. It reads tokens and not
/// the preprocessed program, so where branches differ it names too many. The result views `tokens`.
std::set<std::string_view> packed_types(const Tokens& tokens);

} // namespace ceria::detail
