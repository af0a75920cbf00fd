#include "program/LineMap.h"

#include "program/Tokens.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace ceria::detail {
namespace {

/// Reads the number that `text` starts with and steps over it. 0 if there is none.
std::size_t take_digits(std::string_view& text, int base = 10) {
    std::size_t number = 0;
    text.remove_prefix(std::from_chars(text.data(), text.data() + text.size(), number, base).ptr - text.data());
    return number;
}

} // namespace

std::string unquote(std::string_view literal) {
    std::string name;
    for (std::size_t i = 1; i + 1 < literal.size(); ++i) {
        if (literal[i] != '\\') {
            name += literal[i];
            continue;
        }
        std::string_view escape = literal.substr(i + 1, 3);
        const std::size_t length = escape.size();
        const std::size_t code = take_digits(escape, 8);
        name += code != 0 ? static_cast<char>(code) : literal[i + 1];
        i += std::max<std::size_t>(length - escape.size(), 1);
    }
    return name;
}

std::string string_literal(std::string_view text) {
    std::string literal = "\"";
    for (const char c : text) {
        if (static_cast<unsigned char>(c) < ' ') {
            literal += fmt::format("\\{:03o}", static_cast<int>(c));
            continue;
        }
        // Two question marks could start a trigraph.
        if (c == '"' || c == '\\' || c == '?') literal += '\\';
        literal += c;
    }
    return literal + '"';
}

std::string line_directive(std::size_t line, std::string_view file) {
    return fmt::format("#line {} {}\n", line, string_literal(file));
}

LineMap::LineMap(std::string_view text) {
    const Tokens tokens(text);
    std::size_t physical_line = 1;
    std::size_t counted = 0;
    std::string file = "<kernel>";
    for (std::size_t i = 0; i < tokens.size(); ++i) {
        if (tokens.directive_at(i) != "line" || tokens[i + 2].kind != Token::Kind::number) continue;
        const std::size_t end = tokens[tokens.directive_end(i)].begin;
        physical_line += std::ranges::count(text.substr(counted, end - counted), '\n');
        counted = end;
        if (tokens[i + 3].kind == Token::Kind::literal) file = unquote(tokens[i + 3].text);
        std::string_view number = tokens[i + 2].text;
        stretches_.push_back({physical_line + 1, take_digits(number), file});
    }
}

std::string LineMap::translate_place(std::string_view text) const {
    for (const std::string_view marker : {"<kernel>:", "input.cl:"}) {
        if (!text.starts_with(marker)) continue;
        std::string_view rest = text.substr(marker.size());
        const std::size_t line = take_digits(rest);
        const auto after = std::ranges::upper_bound(stretches_, line, {}, &Stretch::first_physical_line);
        if (after == stretches_.begin()) break;
        const Stretch& stretch = *std::prev(after);
        return fmt::format("{}:{}{}", stretch.file, stretch.first_line + line - stretch.first_physical_line, rest);
    }
    return std::string(text);
}

std::string LineMap::translate(std::string_view log) const {
    constexpr std::string_view lead_in = "In file included from ";
    std::string translated;
    while (!log.empty()) {
        const std::size_t start = log.starts_with(lead_in) ? lead_in.size() : 0;
        const std::size_t end = std::min(log.find('\n'), log.size() - 1) + 1;
        translated.append(log.substr(0, start)).append(translate_place(log.substr(start, end - start)));
        log.remove_prefix(end);
    }
    return translated;
}

} // namespace ceria::detail
