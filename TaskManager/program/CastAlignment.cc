#include "program/CastAlignment.h"

#include "program/BuiltInTypes.h"
#include "support/Bytes.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace ceria::detail {
namespace {

/// `__global` as `global`, and `__aligned__` as `aligned`.
std::string_view bare(std::string_view word) {
    if (word.starts_with("__")) word.remove_prefix(2);
    if (word.ends_with("__")) word.remove_suffix(2);
    return word;
}

bool is_qualifier(std::string_view word) {
    word = bare(word);
    return word == "const" || word == "volatile" || word == "restrict" || word == "global" || word == "constant" ||
           word == "local" || word == "private";
}

std::size_t after_qualifiers(const Tokens& tokens, std::size_t index) {
    while (is_qualifier(tokens[index].text)) ++index;
    return index;
}

/// Whether the `*` at `index` ends a type, as in a cast, a macro's argument or a macro's body.
bool ends_type(const Tokens& tokens, std::size_t index) {
    const Token next = tokens[after_qualifiers(tokens, index + 1)];
    return next.text == ")" || next.text == "," || next.kind == Token::Kind::directive_end;
}

/// Whether the words from `index` on declare a pointer to more than a scalar. C converts to one with a mere warning.
bool declares_wide_pointer(const Tokens& tokens, std::size_t index) {
    bool is_wide = false;
    for (; tokens[index].kind == Token::Kind::word; ++index) {
        const std::string_view word = tokens[index].text;
        const auto type = built_in_type(word);
        is_wide |= !is_qualifier(word) && word != "unsigned" && word != "signed" && !(type && type->is_number);
    }
    return is_wide && tokens[index].text == "*";
}

bool may_reinterpret(const Tokens& tokens) {
    bool in_kernel_header = false;
    bool in_typedef = false;
    bool has_read_words = false; // Each run of words is read as a declaration once.
    for (std::size_t i = 0; i < tokens.size(); ++i) {
        const std::string_view text = bare(tokens[i].text);
        has_read_words &= tokens[i].kind == Token::Kind::word;
        if (text == "kernel" && !tokens[i].in_directive) in_kernel_header = true;
        if (text == "typedef") in_typedef = true;
        if (text == ";" || text == "{") in_kernel_header = in_typedef = false;

        if (text == "union" || text == "typeof") return true;
        if (text.starts_with("vloada_") || text.starts_with("vstorea_")) return true;
        if (text == "void" && tokens[after_qualifiers(tokens, i + 1)].text == "*") return true;
        if (text == "*" && (in_typedef || ends_type(tokens, i))) return true;
        if (in_kernel_header) continue;
        // OpenCL C 2.0 needs no address space on a pointer.
        if (const auto type = built_in_type(text);
            type && !type->is_number && tokens[after_qualifiers(tokens, i + 1)].text == "*")
            return true;
        if (text == "global" || text == "constant") {
            // Once the address space has another name, a pointer's declaration looks like a product.
            if (in_typedef || tokens[i].in_directive) return true;
            // The type may also stand before its address space.
            const std::size_t first = built_in_type(tokens[i - 1].text) ? i - 1 : i;
            if (!std::exchange(has_read_words, true) && declares_wide_pointer(tokens, first)) return true;
            if (tokens[i + 1].text == "*") return true;
        }
    }
    return false;
}

std::uint32_t alignment_named_by(const Token& token) {
    const std::string_view text = bare(token.text);
    if (text == "##" || text == "aligned" || text == "_Alignas" || text == "ext_vector_type" || text == "vector_size" ||
        text == "builtin_assume_aligned") {
        return widest_alignment;
    }
    if (text.starts_with("vloada_") || text.starts_with("vstorea_")) return built_in_type("half16")->alignment;
    return token.kind == Token::Kind::word ? built_in_type(text).value_or(Type{}).alignment : 1;
}

} // namespace

std::uint32_t cast_alignment(const Tokens& tokens) {
    std::uint32_t widest = 1;
    if (!may_reinterpret(tokens)) return widest;
    for (const Token& token : tokens) widest = std::max(widest, alignment_named_by(token));
    return widest;
}

std::set<std::string_view> names_only_indexed(const Tokens& tokens) {
    std::set<std::string_view> indexed;
    std::set<std::string_view> others;
    // For the statement and for each open subscript: whether it has had an `&`.
    std::vector<bool> may_take_address{false};
    bool follows_star = false;
    for (std::size_t i = 0; i < tokens.size(); ++i) {
        const Token token = tokens[i];
        if (token.text == "##" || (token.text == "&" && token.in_directive)) return {};
        if (token.text == "&") may_take_address.back() = true;
        if (!token.in_directive && token.text == "[") may_take_address.push_back(false);
        if (!token.in_directive && token.text == "]" && may_take_address.size() > 1) may_take_address.pop_back();
        if (!token.in_directive && token.text == ";") may_take_address.assign(1, false);
        if (token.kind == Token::Kind::word) {
            const bool is_plain = !token.in_directive && !may_take_address.back();
            (is_plain && (follows_star || tokens[i + 1].text == "[") ? indexed : others).insert(token.text);
        }
        follows_star = token.text == "*" || (follows_star && is_qualifier(token.text));
    }
    std::erase_if(indexed, [&](std::string_view name) { return others.contains(name); });
    return indexed;
}

} // namespace ceria::detail
