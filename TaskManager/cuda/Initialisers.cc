#include "cuda/Initialisers.h"

#include "program/Tokens.h"

#include <algorithm>
#include <vector>

namespace ceria::detail {

namespace {

/// The index of the first token after a declared name's array bounds and attributes.
std::size_t past_declarator(const Tokens& tokens, std::size_t name) {
    std::size_t at = name + 1;
    for (int depth = 0; at < tokens.size(); ++at) {
        const std::string_view text = tokens[at].text;
        if (text == "__attribute__" || text == "__align__" || text == "alignas") continue;
        const bool follows_attribute = at != name + 1 && tokens[at - 1].kind == Token::Kind::word;
        if (text == "[" || (text == "(" && (depth > 0 || follows_attribute))) {
            ++depth;
        } else if (depth == 0) {
            break;
        } else if (text == "]" || text == ")") {
            --depth;
        }
    }
    return at;
}

} // namespace

std::set<std::string, std::less<>> initialised_names(std::string_view source) {
    const Tokens tokens(source);
    std::set<std::string, std::less<>> initialised;
    std::set<std::string_view> bare;
    std::set<std::string_view> said; // In the statement so far.
    std::vector<bool> brackets;      // Whether each open one is a namespace's, or that of `extern "C"`.
    for (std::size_t i = 0; i < tokens.size(); ++i) {
        const std::string_view text = tokens[i].text;
        if (text == "(" || text == "[" || text == "{") {
            brackets.push_back(text == "{" &&
                               (said.contains("namespace") || tokens[i - 1].kind == Token::Kind::literal));
        }
        if ((text == ")" || text == "]" || text == "}") && !brackets.empty()) brackets.pop_back();
        if (text == ";" || text == "{" || text == "}" || tokens[i].kind == Token::Kind::directive_end) said.clear();
        if (text == ",") said.erase("=");
        said.insert(text);

        const bool is_outside = std::ranges::count(brackets, false) == 0;
        if (tokens[i].kind != Token::Kind::word || (!is_outside && !said.contains("static"))) continue;
        const std::string_view next = tokens[past_declarator(tokens, i)].text;
        if (next == "=" || next == "{" || next == "(") initialised.emplace(text);
        if ((next == ";" || next == ",") && is_outside && !said.contains("=") && !said.contains("extern") &&
            !said.contains("using"))
            bare.insert(text);
    }
    std::erase_if(initialised, [&](const std::string& name) { return bare.contains(name); });
    return initialised;
}

} // namespace ceria::detail
