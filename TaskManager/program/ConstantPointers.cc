#include "program/ConstantPointers.h"

#include <set>

namespace ceria::detail {
namespace {

/// The token after the dimension that opens at `index`, or a bracket within that dimension.
Token after_dimension(const Tokens& tokens, std::size_t index) {
    while (++index < tokens.size() && tokens[index].text != "]") {
        if (tokens[index].text == "[") return tokens[index];
    }
    return tokens[index + 1];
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
            const Token after = next == "[" ? after_dimension(tokens, name + 1) : Token{};
            const bool is_array_parameter =
                after.text == "," || after.text == ")" || after.kind == Token::Kind::directive;
            if (next == "*" || is_array_parameter) {
                pointers.push_back(token);
            } else if (next == "=" || (next == "[" && after.text != "[")) {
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
