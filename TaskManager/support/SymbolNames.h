#pragma once

// The process numbers the names given to `symbol`, so that an argument needs no room for one. Thread-safe.

#include <cstdint>
#include <string_view>

namespace ceria::detail {

/// It is never 0. Throws `UsageError` once the numbers run out.
std::uint16_t symbol_number(std::string_view name);
/// The result lasts as long as the process.
std::string_view symbol_name(std::uint16_t number);

} // namespace ceria::detail
