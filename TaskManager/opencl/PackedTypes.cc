#include "opencl/PackedTypes.h"

#include "program/BuiltInTypes.h"

#include <algorithm>
#include <array>
#include <vector>

namespace ceria::detail {

namespace {

bool may_name_struct(const Token& token) {
    constexpr std::array<std::string_view, 6> keywords{"typedef", "struct",   "union",
                                                       "const",   "volatile", "__attribute__"};
    return token.kind == Token::Kind::word && std::ranges::count(keywords, token.text) == 0 &&
           !built_in_type(token.text);
}

} // namespace

std::set<std::string_view> packed_types(const Tokens& tokens) {
    // The attribute's spellings, then each macro and type that uses one of those before it.
    std::set<std::string_view> packed{"packed", "__packed__"};
    bool has_pragma = false;
    std::string_view macro;

    // Of the declaration at program scope that is being read.
    std::vector<std::string_view> names;
    bool is_packed = false;
    int depth = 0;

    for (std::size_t i = 0; i < tokens.size(); ++i) {
        const Token token = tokens[i];
        if (token.kind == Token::Kind::directive) macro = tokens.directive_at(i) == "define" ? tokens[i + 2].text : "";
        if (token.in_directive) {
            has_pragma = has_pragma || (tokens.directive_at(i) == "pragma" && tokens[i + 2].text == "pack");
            if (!macro.empty() && packed.contains(token.text)) packed.insert(macro);
            continue;
        }
        if (token.text == "(" || token.text == "{" || token.text == "[") ++depth;
        if (token.text == ")" || token.text == "}" || token.text == "]") --depth;
        is_packed = is_packed || packed.contains(token.text) || (has_pragma && token.text == "{");
        if (depth > 0) continue;
        if (may_name_struct(token)) names.push_back(token.text);
        if (token.text == ";" && is_packed) packed.insert(names.begin(), names.end());
        const bool starts_type = token.text == "typedef" || token.text == "struct" || token.text == "union";
        // No semicolon ends a function, so a type's keyword starts afresh too.
        if (token.text == ";" || starts_type) {
            names.clear();
            is_packed = false;
        }
    }
    return packed;
}

} // namespace ceria::detail
