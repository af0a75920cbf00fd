#include "program/ProgramVariables.h"

#include <algorithm>
#include <span>

namespace ceria::detail {
namespace {

/// `words` are one declaration's tokens outside its brackets, without the semicolon.
bool is_variable(std::span<const std::string_view> words) {
    const auto has = [&](std::string_view word) { return std::ranges::count(words, word) != 0; };
    if (words.size() < 2 || has("typedef") || has("constant") || has("__constant") || has("sampler_t")) return false;
    if (has("=")) return true;
    const bool is_bare_tag = words.size() == 2 && (has("struct") || has("union") || has("enum"));
    return !is_bare_tag && words.back() != ")" && words.back() != "}";
}

} // namespace

bool declares_program_variable(const Tokens& tokens) {
    std::vector<std::string_view> words;
    int depth = 0;
    for (std::size_t i = 0; i < tokens.size(); ++i) {
        if (tokens[i].in_directive) continue;
        const std::string_view text = tokens[i].text;
        if (text == "(" || text == "{") ++depth;
        if (text == ")" || text == "}") --depth;
        if (depth > 0) {
            if (text == "static" && !tokens[i + 1].text.ends_with("constant")) return true;
        } else if (text == ";") {
            if (is_variable(words)) return true;
            words.clear();
        } else if (text == "}" && !words.empty() && words.back() == ")") {
            words.clear(); // A function's body ends its definition.
        } else {
            words.push_back(text);
        }
    }
    return false;
}

} // namespace ceria::detail
