#include "program/Outline.h"

#include <utility>

namespace ceria::detail {
namespace {

/// Whether a digraph or a trigraph starts at the token. It could be a brace, or paste tokens.
bool is_disguised_symbol(const Tokens& tokens, std::size_t index) {
    const std::string_view first = tokens[index].text;
    const std::string_view second = tokens[index + 1].text;
    return (first == "%" && (second == ":" || second == ">")) || (first == "<" && second == "%") ||
           (first == "?" && second == "?");
}

/// The index of the token after the brackets that open at `open`, whatever is between them.
std::size_t after_brackets(const Tokens& tokens, std::size_t open) {
    int depth = 0;
    do {
        depth += tokens[open].text == "(" ? 1 : tokens[open].text == ")" ? -1 : 0;
    } while (++open < tokens.size() && depth != 0);
    return open;
}

} // namespace

Outline::Outline(const Tokens& tokens) {
    read_macros(tokens);
    read_functions(tokens);
}

void Outline::read_macros(const Tokens& tokens) {
    for (std::size_t i = 0; i < tokens.size(); ++i) {
        if (is_disguised_symbol(tokens, i)) is_sure_ = false;
        if (tokens.directive_at(i) != "define") continue;
        const std::string_view name = tokens[i + 2].text;
        macros_.insert(name);
        int depth = 0;
        for (std::size_t part = i + 3, end = tokens.directive_end(i); part < end; ++part) {
            const Token token = tokens[part];
            if (token.kind == Token::Kind::word || token.text == pasting) users_[token.text].insert(name);
            if (token.text == "{") ++depth;
            if (token.text == "}" && --depth < 0) is_sure_ = false;
        }
        if (depth != 0) is_sure_ = false;
    }
}

/// Whether a word before a bracket is sure to be what is declared, if the bracket is followed by a body or a semicolon.
bool Outline::may_be_declared(const Tokens& tokens, std::size_t index) const {
    const std::string_view name = tokens[index].text;
    const std::string_view first = tokens[index + 2].text;
    // A driver has its own spellings of attributes.
    const bool is_attribute = name == "__attribute__" || (name.starts_with('_') && tokens[index - 1].text == ")");
    // As in `int (name(void))`.
    const bool wraps_name = first == "*" || first == "(" ||
                            (tokens[index + 3].text == "(" && first != "__attribute__" && !macros_.contains(first));
    return !is_attribute && !wraps_name && !macros_.contains(name);
}

void Outline::read_functions(const Tokens& tokens) {
    std::string_view owner = loose;
    std::size_t header_end = 0; // Of the latest thing that looked like a header, so that none is searched twice.
    int depth = 0;
    std::vector<int> depths_at_conditions;
    for (std::size_t i = 0; i < tokens.size(); ++i) {
        const Token token = tokens[i];
        if (token.kind == Token::Kind::directive) {
            const std::string_view directive = tokens.directive_at(i);
            if (opens_condition(directive)) depths_at_conditions.push_back(depth);
            if ((directive == "endif" || continues_condition(directive)) && !depths_at_conditions.empty()) {
                if (std::exchange(depth, depths_at_conditions.back()) != depths_at_conditions.back()) is_sure_ = false;
                if (directive == "endif") depths_at_conditions.pop_back();
            }
            i = tokens.directive_end(i);
            continue;
        }
        if (depth == 0 && i >= header_end) owner = loose;
        if (token.text == "{") ++depth;
        if (token.text == "}" && --depth < 0) is_sure_ = false;
        if (token.kind != Token::Kind::word) continue;

        if (depth == 0 && i >= header_end && tokens[i + 1].text == "(") {
            header_end = after_brackets(tokens, i + 1);
            const auto next =
                may_be_declared(tokens, i) ? after_header(tokens, closing_parenthesis(tokens, i + 1)) : std::nullopt;
            if (next && (tokens[*next].text == "{" || tokens[*next].text == ";")) {
                owner = token.text;
                headers_.insert(i);
                if (tokens[*next].text == "{") functions_.insert(owner);
                header_end = *next + 1;
                continue;
            }
        }
        users_[token.text].insert(owner);
    }
}

std::set<std::string_view> Outline::users_of(const std::function<bool(std::string_view)>& is_sought) const {
    std::vector<std::string_view> words;
    for (const auto& [word, users] : users_) {
        if (is_sought(word)) words.push_back(word);
    }
    std::set<std::string_view> found;
    while (!words.empty()) {
        const auto users = users_.find(words.back());
        words.pop_back();
        if (users == users_.end()) continue;
        for (const std::string_view user : users->second) {
            if (found.insert(user).second) words.push_back(user);
        }
    }
    return found;
}

std::optional<std::size_t> closing_parenthesis(const Tokens& tokens, std::size_t open) {
    int depth = 0;
    int conditions = 0;
    for (std::size_t i = open; i < tokens.size(); ++i) {
        if (tokens[i].kind == Token::Kind::directive) {
            const std::string_view name = tokens.directive_at(i);
            if (opens_condition(name)) {
                ++conditions;
            } else if (conditions == 0 || (name != "endif" && !continues_condition(name))) {
                return std::nullopt;
            }
            if (name == "endif") --conditions;
            i = tokens.directive_end(i);
        } else if (tokens[i].text == "(") {
            ++depth;
        } else if (tokens[i].text == ")" && --depth == 0) {
            return conditions == 0 ? std::optional(i) : std::nullopt;
        }
    }
    return std::nullopt;
}

std::optional<std::size_t> after_header(const Tokens& tokens, std::optional<std::size_t> close) {
    while (close && tokens[*close + 1].text == "__attribute__") close = closing_parenthesis(tokens, *close + 2);
    if (!close) return std::nullopt;
    return *close + 1;
}

} // namespace ceria::detail
