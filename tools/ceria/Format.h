#pragma once

#include "Trace.h"

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace tool {

/// The text with its control characters spelt out as in C, so that it stays on one line and no terminal obeys it.
std::string printable(std::string_view text);

// For people: `12.5 ms`, `1.50 GiB`, `25%`, `1,024 tasks`.
std::string time_text(Time time);
std::string bytes_text(std::uint64_t bytes);
std::string share_text(Time part, Time whole);
std::string count_text(std::uint64_t count, std::string_view noun = {});
/// As in `2, 5 and 6`, where `last` is ` and `.
std::string list_text(const std::set<std::uint32_t>& numbers, std::string_view last);

/// Lines that start with `prefix` and then with as many spaces, and that a terminal need not break.
std::string paragraph(std::string_view prefix, std::string_view text);

/// Rows of `printable` text in columns. `alignment` has `<` or `>` for each column.
std::string table(std::string_view alignment, const std::vector<std::vector<std::string>>& rows);

} // namespace tool
