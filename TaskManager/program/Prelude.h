#pragma once

// What comes before a rewritten source: work-item functions that answer as for the task alone.

#include "program/Tokens.h"

#include <cstdint>
#include <string>
#include <string_view>

namespace ceria::detail {

/// Which launches a rewritten text serves. `Signature` describes them.
enum class Launches : std::uint8_t { lone_and_layered, flat };

// In a flat launch only the table tells a work item its place. So a helper function takes, and is given, these before
// all else. One that asks for its place without them fails the build.
inline constexpr std::string_view place_parameters = "ceria__place";
inline constexpr std::string_view place_arguments = "ceria__shape, ceria__group";

/// `shares_memory` is whether the device may be given addresses as offsets from a null base.
std::string prelude_for(const Tokens& source, Launches launches, bool shares_memory);

/// The statements that open a kernel's body, after those that define `ceria__row_size`. They declare `ceria__fused`
/// and `ceria__row`.
std::string_view opening_statements(Launches launches);

/// Ends the work items of a flat launch that lie past their task's range.
inline constexpr std::string_view dismissal_of_spares = "if (ceria__is_spare(ceria__shape, ceria__group)) return; ";

/// Defines `ceria__meet()`. It precedes the source, whose macros could change its words.
inline constexpr std::string_view link_barrier = "void ceria__meet(void) { barrier(CLK_GLOBAL_MEM_FENCE); }\n";

/// Whether the prelude replaces the work-item function of that name.
bool is_replaced(std::string_view word);

/// Whether a word is a back door: it may learn a work item's place without the prelude's macros, or launch a kernel.
bool is_back_door(std::string_view word);

/// Whether a word may let a kernel tell how its work items are grouped.
bool shows_groups(std::string_view word);

} // namespace ceria::detail
