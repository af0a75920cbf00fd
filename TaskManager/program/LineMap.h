#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace ceria::detail {

/// A whole line that says the next one is `line` of `file`. Any bytes may be in the name.
std::string line_directive(std::size_t line, std::string_view file);

/// Which file and line each physical line of a text comes from, by its `#line` directives.
class LineMap {
public:
    explicit LineMap(std::string_view text);

    /// The log with each `<kernel>:line` turned into `file:line`. NVIDIA's compiler (driver 580) ignores `#line` and
    /// counts physical lines under that name. Other drivers' logs come back as they are.
    [[nodiscard]] std::string translate(std::string_view log) const;

private:
    struct Stretch {
        std::size_t first_physical_line;
        std::size_t first_line;
        std::string file;
    };

    std::vector<Stretch> stretches_;
};

} // namespace ceria::detail
