#pragma once

// The words and statements of PTX. The text has no comments.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace ceria::detail {

/// Names, numbers, directives and instructions with their suffixes.
std::vector<std::string_view> ptx_words(std::string_view text);
/// The text with each of those words replaced by what `rename` gives for it.
std::string with_words(std::string_view text, const std::function<std::string(std::string_view)>& rename);

inline bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}
std::string_view trimmed(std::string_view text);
/// The decimal number that a word starts with, or 0.
std::size_t number_in(std::string_view word);
/// The name in a declaration of one variable or parameter.
std::string_view declared_name(std::string_view declaration);

struct PtxStatement {
    enum class Kind : std::uint8_t { brace, label, source_line, directive, instruction };

    Kind kind;
    std::string_view text;        ///< Without its semicolon or colon.
    std::string_view guard = {};  ///< Such as `@!%p1`.
    std::string_view opcode = {}; ///< With its suffixes. A directive has its first word here.
    std::vector<std::string_view> operands = {};

    /// Whether it is one of these instructions, whatever its suffixes.
    [[nodiscard]] bool is(std::initializer_list<std::string_view> names) const;
    /// Whether it has that suffix, such as `.shared`, with or without a `::` part.
    [[nodiscard]] bool says(std::string_view suffix) const;
    /// As a line of PTX.
    [[nodiscard]] std::string line() const;
};

std::vector<PtxStatement> ptx_statements(std::string_view body);

/// Thrown, and caught, within a rewrite that is not sure to be right.
struct PtxObstacle {
    std::string cause; ///< For the user.
};

} // namespace ceria::detail
