#include "program/HeldPointers.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <vector>

namespace ceria::detail {
namespace {

/// A source's functions, types and macros, each as the tokens that define it.
class SourceOutline {
public:
    struct Definition {
        std::size_t begin;
        std::size_t end;
        bool is_type;
    };

    explicit SourceOutline(const Tokens& tokens) : tokens_(tokens) {
        std::vector<std::string_view> names;
        std::size_t begin = 0;
        int depth = 0;
        bool is_function = false;
        for (std::size_t i = 0; i < tokens.size(); ++i) {
            if (tokens.directive_at(i) == "define")
                definitions_.emplace(tokens[i + 2].text, Definition{i, tokens.directive_end(i), false});
            if (tokens[i].in_directive) continue;
            const std::string_view text = tokens[i].text;
            if (depth == 0 && is_declared_name(i)) names.push_back(text);
            if (depth == 0 && text == "{") is_function = tokens[i - 1].text == ")" && !starts_type(begin, i);
            if (text == "(" || text == "{") ++depth;
            if (text == ")" || text == "}") --depth;
            if (depth != 0 || (text != ";" && (text != "}" || !is_function))) continue;
            if (is_function || starts_type(begin, i)) {
                for (const std::string_view name : names)
                    definitions_.emplace(name, Definition{begin, i, !is_function});
            }
            names.clear();
            begin = i + 1;
            is_function = false;
        }
    }

    /// The definitions of a name, and of the names in those, of one sort: types, or else functions and macros.
    [[nodiscard]] std::vector<Definition> reached_from(std::string_view name, bool are_types) const {
        std::vector<Definition> reached;
        std::set<std::string_view> seen{name};
        for (std::vector<std::string_view> pending{name}; !pending.empty();) {
            const auto [first, last] = definitions_.equal_range(pending.back());
            pending.pop_back();
            for (auto entry = first; entry != last; ++entry) {
                if (entry->second.is_type != are_types) continue;
                reached.push_back(entry->second);
                for (std::size_t i = entry->second.begin; i < entry->second.end; ++i) {
                    if (seen.insert(tokens_[i].text).second) pending.push_back(tokens_[i].text);
                }
            }
        }
        return reached;
    }

private:
    [[nodiscard]] bool is_declared_name(std::size_t i) const {
        const std::string_view text = tokens_[i].text;
        const std::string_view next = tokens_[i + 1].text;
        if (tokens_[i].kind != Token::Kind::word || text == "struct" || text == "union" || text == "__attribute__")
            return false;
        return next == "(" || next == "{" || next == ";" || next == "," || next == "[" || next == "__attribute__";
    }

    /// Whether the tokens up to `end` begin a typedef or a struct, and not a function that returns one.
    [[nodiscard]] bool starts_type(std::size_t begin, std::size_t end) const {
        while (tokens_[begin].in_directive) ++begin;
        const std::string_view first = tokens_[begin].text;
        return first == "typedef" || ((first == "struct" || first == "union") && tokens_[end - 1].text != ")");
    }

    const Tokens& tokens_;
    std::multimap<std::string_view, Definition> definitions_;
};

using Definitions = std::vector<SourceOutline::Definition>;

std::set<std::string_view> pointer_members(const Tokens& tokens, const Definitions& types) {
    std::set<std::string_view> members;
    for (const SourceOutline::Definition& type : types) {
        bool is_pointer = false;
        for (std::size_t i = type.begin; i <= type.end; ++i) {
            const std::string_view text = tokens[i].text;
            const bool ends_name = text == ";" || text == "," || text == "[";
            if (is_pointer && ends_name) members.insert(tokens[i - 1].text);
            is_pointer = text == "*" || (is_pointer && tokens[i].kind == Token::Kind::word);
        }
    }
    return members;
}

/// Whether a `*` stands before the expression that ends with this member, as in `*a->b[0].member`.
bool is_dereferenced(const Tokens& tokens, std::size_t member) {
    for (std::size_t at = member, depth = 0; at-- > 0;) {
        const std::string_view text = tokens[at].text;
        if (text == "]") ++depth;
        const bool is_part = tokens[at].kind == Token::Kind::word || text == "." || text == "-" || text == ">";
        if (depth == 0 && !is_part) return text == "*";
        if (text == "[") --depth;
    }
    return false;
}

bool only_reads(const Tokens& tokens, const Definitions& code, std::string_view member) {
    bool reads = false;
    for (const SourceOutline::Definition& function : code) {
        for (std::size_t i = function.begin; i < function.end; ++i) {
            const bool is_selected =
                tokens[i - 1].text == "." || (tokens[i - 1].text == ">" && tokens[i - 2].text == "-");
            if (!is_selected || tokens[i].text != member) continue;
            if (tokens[i + 1].text == "=" && tokens[i + 2].text != "=" && !is_dereferenced(tokens, i)) return false;
            reads = true;
        }
    }
    return reads;
}

} // namespace

std::string name_parameters(const Signature& kernel, const std::set<std::size_t>& indices) {
    std::string text;
    for (const std::size_t i : indices)
        text +=
            fmt::format("{}parameter {}, `{}`,", text.empty() ? "" : " or ", i + 1, kernel.parameters[i].declaration);
    return text;
}

std::string holds_pointers(const Signature& kernel, const std::set<std::size_t>& indices) {
    return name_parameters(kernel, indices) +
           " holds pointers, which Ceria cannot pass: give each array a parameter of its own, or store indices";
}

void refuse_held_pointers(std::span<Signature> kernels, const Tokens& source) {
    const SourceOutline outline(source);
    for (Signature& kernel : kernels) {
        for (std::size_t i = 0; i < kernel.parameters.size() && kernel.why_not_run.empty(); ++i) {
            const KernelParameter& parameter = kernel.parameters[i];
            if (parameter.space == AddressSpace::local || parameter.type.scalar != Scalar::none) continue;
            const std::string_view type =
                std::string_view(parameter.type_name).substr(parameter.type_name.rfind(' ') + 1);
            const auto is_followed = [&](std::string_view member) {
                return only_reads(source, outline.reached_from(kernel.name, false), member);
            };
            if (type.ends_with('*') ||
                std::ranges::any_of(pointer_members(source, outline.reached_from(type, true)), is_followed))
                kernel.why_not_run = holds_pointers(kernel, {i});
        }
    }
}

} // namespace ceria::detail
