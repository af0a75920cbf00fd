#include "program/ConstantPointers.h"

#include <set>

namespace ceria::detail {
namespace {

/// Whether another dimension follows the one that opens at `index`.
bool has_rows(const Tokens& tokens, std::size_t index) {
    while (index < tokens.size() && tokens[index].text != "]") ++index;
    return tokens[index + 1].text == "[";
}

} // namespace

std::vector<Token> movable_constant_pointers(const Tokens& tokens) {
    std::vector<Token> pointers;
    std::set<std::string_view> arrays;
    std::set<std::string_view> variables;
    for (std::size_t i = 0; i < tokens.size(); ++i) {
        const Token token = tokens[i];
        if (token.text == "constant" || token.text == "__constant") {
            std::size_t name = i;
            while (tokens[name + 1].kind == Token::Kind::word) ++name;
            const std::string_view next = tokens[name + 1].text;
            const bool is_array_parameter =
                next == "[" && (tokens[name + 3].text == "," || tokens[name + 3].text == ")");
            if (next == "*" || is_array_parameter) {
                pointers.push_back(token);
            } else if (next == "=" || (next == "[" && !has_rows(tokens, name + 1))) {
                (next == "[" ? arrays : variables).insert(tokens[name].text);
            } else {
                return {}; // A row is an address too, and a macro or a typedef hides what is declared.
            }
            i = name;
        } else if (arrays.contains(token.text) || variables.contains(token.text)) {
            if (tokens[i - 1].text == "&" || (arrays.contains(token.text) && tokens[i + 1].text != "[")) return {};
        } else if (token.text.starts_with('"') && !token.in_directive && tokens[i - 2].text != "printf") {
            return {};
        }
    }
    return pointers;
}

} // namespace ceria::detail
