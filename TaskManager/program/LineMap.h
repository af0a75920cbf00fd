#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace ceria::detail {

/// A C string literal with these bytes.
std::string string_literal(std::string_view text);

/// The bytes of such a literal.
std::string unquote(std::string_view literal);

/// A whole line that says the next one is `line` of `file`.
std::string line_directive(std::size_t line, std::string_view file);

/// Which file and line each physical line of a text comes from, by its `#line` directives.
class LineMap {
public:
    explicit LineMap(std::string_view text);

    /// The log with the files' own places. Two compilers ignore `#line` and count physical lines: NVIDIA's (driver 580)
    /// as `<kernel>:line`, and Oclgrind 21.10 as `input.cl:line`. Other drivers' logs come back as they are.
    [[nodiscard]] std::string translate(std::string_view log) const;

private:
    struct Stretch {
        std::size_t first_physical_line;
        std::size_t first_line;
        std::string file;
    };

    /// Translates the place that `text` starts with, if it starts with one.
    [[nodiscard]] std::string translate_place(std::string_view text) const;

    std::vector<Stretch> stretches_;
};

} // namespace ceria::detail
