#include "program/Rewriter.h"

#include "program/ConstantPointers.h"
#include "program/LineMap.h"
#include "program/TypeProbe.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>
#include <utility>

namespace ceria::detail {
namespace {

/// Starts every generated name.
constexpr std::string_view reserved_prefix = "ceria__";

constexpr std::uint32_t offset_size = 8;

/// Of one kernel, over all branches. Each may take a scan to the end of the text.
constexpr std::size_t most_definitions = 64;

// A fused work-group is one deep, so the local ids and sizes are right as they are.
constexpr std::string_view prelude = R"(
typedef uchar ceria__byte;
typedef ulong ceria__offset;
int ceria__is_fused(void) { return get_global_offset(2) != 0; }
size_t ceria__task(void) { return get_group_id(2); }
int ceria__hides(uint d) { return d == 2 && ceria__is_fused(); }
uint ceria__get_work_dim(void) { return ceria__is_fused() ? (uint)get_global_offset(2) : get_work_dim(); }
size_t ceria__get_global_id(uint d) { return ceria__hides(d) ? 0 : get_global_id(d); }
size_t ceria__get_global_size(uint d) { return ceria__hides(d) ? 1 : get_global_size(d); }
size_t ceria__get_global_offset(uint d) { return d == 2 ? 0 : get_global_offset(d); }
size_t ceria__get_group_id(uint d) { return ceria__hides(d) ? 0 : get_group_id(d); }
size_t ceria__get_num_groups(uint d) { return ceria__hides(d) ? 1 : get_num_groups(d); }
size_t ceria__get_global_linear_id(void) {
    return (ceria__get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0);
}
#define ceria__align(at, alignment) (((at) + (alignment) - 1) / (alignment) * (alignment))
)";

// Pointer arithmetic keeps what `restrict` tells the compiler, but it also lets the compiler test the base for null in
// place of the sum. Where a null base stands for the host's memory, `if (x)` would then be false for every buffer.
constexpr std::string_view pointer_sum = "#define ceria__add(base, offset) ((__global ceria__byte*)base + offset)\n";
constexpr std::string_view integer_sum =
    "typedef size_t ceria__address;\n"
    "#define ceria__add(base, offset) ((__global ceria__byte*)((ceria__address)base + offset))\n";

constexpr std::array<std::string_view, 7> replaced_functions{"get_work_dim",        "get_global_id", "get_global_size",
                                                             "get_global_offset",   "get_group_id",  "get_num_groups",
                                                             "get_global_linear_id"};

/// Whether a word is a back door: it may learn a work item's place without the prelude's macros, or launch a kernel.
bool is_back_door(std::string_view word) {
    constexpr std::array<std::string_view, 3> names{"asm", "__asm", "__asm__"};
    constexpr std::array<std::string_view, 15> prefixes{
        "enqueue_kernel", "__nvvm_",        "__builtin_ptx_", "__builtin_amdgcn_", "__builtin_r600_",
        "__builtin_IB_",  "__ockl_get_",    "__spirv_",       "__builtin_spirv_",  "_Z1",
        "_group_id_",     "_global_offset", "_num_groups_",   "_work_dim",         "__mux_get_"};
    return std::ranges::count(names, word) != 0 ||
           std::ranges::any_of(prefixes, [&](std::string_view prefix) { return word.starts_with(prefix); });
}

/// Whether the token is a replaced function's name that a directive defines or undefines.
bool is_redefined(const Tokens& tokens, std::size_t index) {
    const std::string_view directive = tokens.directive_at(index - 2);
    return (directive == "define" || directive == "undef") &&
           std::ranges::count(replaced_functions, tokens[index].text) != 0;
}

/// Says so if the source uses a generated name, tests a replaced function's name as a macro, or is sure to redefine
/// one.
std::string meddling(const Tokens& tokens) {
    std::string_view directive;
    int conditions = 0;
    for (std::size_t i = 0; i < tokens.size(); ++i) {
        const Token token = tokens[i];
        if (token.kind == Token::Kind::directive) {
            directive = tokens.directive_at(i);
            if (opens_condition(directive)) ++conditions;
            if (directive == "endif") --conditions;
        }
        if (token.text.starts_with(reserved_prefix))
            return fmt::format("the source has the name `{}`, and those that start with `{}` are reserved", token.text,
                               reserved_prefix);
        if (!token.in_directive || std::ranges::count(replaced_functions, token.text) == 0) continue;
        if (is_redefined(tokens, i) ? conditions == 0 : directive != "define")
            return fmt::format("the source names `{}` in `#{}`", token.text, directive);
    }
    return {};
}

/// Macros that send the work-item functions to the prelude and make each back door an error. Only the compiler knows
/// whether a back door is in use: portable headers hold assembly for other targets.
std::string redirections(const Tokens& tokens) {
    std::string lines;
    for (const std::string_view name : replaced_functions) {
        lines += fmt::format("#undef {0}\n#define {0} ceria__{0}\n", name);
    }
    std::set<std::string_view> seen;
    for (const Token& token : tokens) {
        if (token.kind == Token::Kind::word && is_back_door(token.text) && seen.insert(token.text).second) {
            lines += fmt::format("#undef {0}\n#define {0} @\n", token.text);
        }
    }
    return lines;
}

/// The index of the token that closes the bracket at `open`. Nothing if a directive between them is anything but
/// part of a whole condition, since the text between them is about to be replaced.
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

/// The index of the token that follows a parameter list and its attributes.
std::optional<std::size_t> after_header(const Tokens& tokens, std::optional<std::size_t> close) {
    while (close && tokens[*close + 1].text == "__attribute__") close = closing_parenthesis(tokens, *close + 2);
    if (!close) return std::nullopt;
    return *close + 1;
}

/// The floating-point pragmas that open the block at `brace`, as operators, and the offset where they end. They must
/// precede the prologue, and as operators they leave it room without a new line.
std::pair<std::string, std::size_t> opening_pragmas(const Tokens& tokens, std::size_t brace) {
    std::string pragmas;
    std::size_t end = tokens[brace].end;
    for (std::size_t i = brace + 1; tokens.directive_at(i) == "pragma"; ++i) {
        if (tokens[i + 3].text != "FP_CONTRACT" && tokens[i + 3].text != "fp") break;
        std::string words;
        for (i += 2; tokens[i].kind != Token::Kind::directive_end; ++i) words.append(tokens[i].text).append(" ");
        pragmas += fmt::format(" _Pragma({})", string_literal(words));
        end = tokens[i].begin;
    }
    return {pragmas, end};
}

/// A back door in plain sight in the body that opens at `brace`, if there is one. Catching those here spares the other
/// kernels of the source a failed build.
std::string_view back_door_in_body(const Tokens& tokens, std::size_t brace) {
    int depth = 0;
    int conditions = 0;
    for (std::size_t i = brace; i < tokens.size(); ++i) {
        const Token token = tokens[i];
        if (opens_condition(tokens.directive_at(i))) ++conditions;
        if (tokens.directive_at(i) == "endif") --conditions;
        if (token.in_directive) continue;
        if (conditions <= 0 && is_back_door(token.text)) return token.text;
        if (token.text == "{") ++depth;
        if (token.text == "}" && --depth == 0) break;
    }
    return {};
}

/// A buffer's base is an arena, which is too large for constant memory, so `constant` becomes `global const`.
std::string type_of_parameter(const KernelParameter& parameter, const std::string& element) {
    if (parameter.space == AddressSpace::value) return element;
    return fmt::format("{} {}{}{}*", parameter.space == AddressSpace::local ? "__local" : "__global",
                       parameter.is_const || parameter.space == AddressSpace::constant ? "const " : "",
                       parameter.is_volatile ? "volatile " : "", element);
}

std::string declare(const KernelParameter& parameter, const std::string& element, std::string_view name) {
    return fmt::format("{} {}{}", type_of_parameter(parameter, element), parameter.is_restrict ? "restrict " : "",
                       name);
}

std::string parameter_list(const Signature& kernel) {
    std::vector<std::string> list = rewritten_parameter_names(kernel);
    for (std::size_t i = 0; i < list.size(); ++i) {
        if (i < kernel.parameters.size()) {
            list[i] = declare(kernel.parameters[i], kernel.parameters[i].type_name, list[i]);
        } else {
            list[i].insert(0, i + 2 == list.size() ? "__global const ceria__byte* restrict " : "ceria__offset ");
        }
    }
    return fmt::format("{}", fmt::join(list, ", "));
}

/// `lay_out_row` in constant expressions, since the types' sizes are not known until this very program has run its
/// probe. A struct would be shorter, but `#pragma pack` could change it.
std::string row_layout(const Signature& kernel) {
    std::string constants;
    std::string end = "0";
    std::string alignment = "8";
    for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
        const KernelParameter& parameter = kernel.parameters[i];
        if (parameter.space == AddressSpace::local) continue;
        const std::string type = parameter.is_buffer() ? "ceria__offset" : parameter.type_name;
        const std::string aligned = parameter.is_buffer() ? "8" : fmt::format("__alignof__({})", type);
        constants += fmt::format("ceria__at{0} = ceria__align({1}, {2}), ceria__most{0} = ceria__align({3}, {2}), ", i,
                                 end, aligned, alignment);
        end = fmt::format("ceria__at{} + sizeof({})", i, type);
        alignment = fmt::format("ceria__most{}", i);
    }
    return fmt::format("enum {{ {}ceria__row_size = ceria__align({}, {}) }};", constants, end, alignment);
}

/// Declares the original's parameters, on one line.
std::string prologue(const Signature& kernel) {
    std::string text = " " + row_layout(kernel) +
                       " const int ceria__fused = ceria__is_fused();"
                       " __global const ceria__byte* ceria__row ="
                       " ceria__table + ceria__first_row + ceria__task() * ceria__row_size; ";
    std::string declarations;
    for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
        const KernelParameter& parameter = kernel.parameters[i];
        if (parameter.space == AddressSpace::local) continue;
        // A parameter may hide its own type, as in `params params`.
        const std::string element = fmt::format("ceria__type{}", i);
        text += fmt::format("typedef {} {}; ", parameter.type_name, element);
        const auto choose = [&](std::string_view type, std::string_view lone) {
            return fmt::format("(ceria__fused ? *(__global const {0}*)(ceria__row + ceria__at{1}) : ceria__{2}{1})",
                               type, i, lone);
        };
        const std::string value = parameter.is_buffer() ? fmt::format("({})ceria__add(ceria__base{}, {})",
                                                                      type_of_parameter(parameter, element), i,
                                                                      choose("ceria__offset", "offset"))
                                                        : choose(element, "value");
        declarations += fmt::format("{} = {}; ", declare(parameter, element, parameter.name), value);
    }
    return text + declarations;
}

template <class Size>
Size align_up(Size size, std::uint32_t alignment) {
    return (size + alignment - 1) / alignment * alignment;
}

} // namespace

Rewriter::Rewriter(std::string_view text, const Tokens& tokens, bool shares_memory)
    : text_(text), tokens_(tokens), shares_memory_(shares_memory), meddling_(meddling(tokens)) {}

Rewriter::Definitions Rewriter::definitions_of(std::string_view name) const {
    const auto refuse = [](std::string obstacle) { return Definitions{{}, std::move(obstacle)}; };
    constexpr const char* called = "the source also calls it";
    std::vector<Definition> definitions;
    for (std::size_t i = 0; i < tokens_.size(); ++i) {
        if (tokens_[i].text != name) continue;
        if (tokens_.directive_at(i - 2) == "define") return refuse("a macro has its name");
        // A variable may share the name. A call that a macro hides has too few arguments, so it fails the build.
        if (tokens_[i + 1].text != "(") continue;
        if (tokens_[i].in_directive) return refuse("a macro makes its header, or calls it");
        if (definitions.size() == most_definitions)
            return refuse(fmt::format("it has more than {} definitions and prototypes", most_definitions));
        if (!definitions.empty() && tokens_[i].begin < definitions.back().parameters_end) return refuse(called);
        const auto close = closing_parenthesis(tokens_, i + 1);
        const auto next = after_header(tokens_, close);
        if (!close || !next) return refuse("a directive stands inside its header");
        Definition& definition = definitions.emplace_back(Definition{tokens_[i + 1].end, tokens_[*close].begin, {}});
        if (tokens_[*next].text == ";" && tokens_[i - 1].text == "void") continue;
        if (tokens_[*next].text != "{") {
            const bool is_call = tokens_[*next].text == ";" || tokens_[*next].text == ")" || tokens_[*next].text == ",";
            return refuse(is_call ? called : "a macro or a directive stands between its header and its body");
        }
        if (const std::string_view word = back_door_in_body(tokens_, *next); !word.empty())
            return refuse(fmt::format("its body uses `{}`, which could see the shared launch", word));
        definition.brace = next;
    }
    if (std::ranges::none_of(definitions, [](const Definition& found) { return found.brace.has_value(); }))
        return refuse("a macro makes its name or its header");
    return {std::move(definitions), {}};
}

std::string Rewriter::obstacle(const Signature& kernel) const {
    if (!meddling_.empty()) return meddling_;
    for (const KernelParameter& parameter : kernel.parameters) {
        if (parameter.space == AddressSpace::unsupported)
            return fmt::format("Ceria cannot pass `{}`", parameter.declaration);
        if (!is_identifier(parameter.name) || !can_spell(parameter.type_name))
            return fmt::format("the type of `{}` has no plain name: give it one with `typedef`", parameter.name);
    }
    return definitions_of(kernel.name).obstacle;
}

std::string Rewriter::rewrite(std::span<const Signature> kernels) const {
    struct Edit {
        std::size_t end;
        std::string text;
    };
    // Of two edits that start at one place, the one made first comes first, and may cover the other.
    std::multimap<std::size_t, Edit> edits;
    for (const Signature& kernel : kernels) {
        for (const Definition& definition : definitions_of(kernel.name).all) {
            edits.insert({definition.parameters_begin, {definition.parameters_end, parameter_list(kernel)}});
            if (!definition.brace) continue;
            const auto [pragmas, end] = opening_pragmas(tokens_, *definition.brace);
            edits.insert({tokens_[*definition.brace].end, {end, pragmas + prologue(kernel)}});
        }
    }
    if (std::ranges::any_of(kernels, [](const Signature& kernel) { return takes(kernel, AddressSpace::constant); })) {
        for (const Token& space : movable_constant_pointers(tokens_)) {
            edits.insert({space.begin, {space.end, "__global const"}});
        }
    }
    // Portable headers define the work-item functions for other languages. That is an error only where it is compiled.
    for (std::size_t i = 0; i < tokens_.size(); ++i) {
        if (is_redefined(tokens_, i)) edits.insert({tokens_[i].begin, {tokens_[i].end, "@"}});
    }

    std::string result =
        fmt::format("{}{}{}", prelude, shares_memory_ ? integer_sum : pointer_sum, redirections(tokens_));
    std::size_t copied = 0;
    for (const auto& [begin, edit] : edits) {
        if (begin < copied) continue;
        result.append(text_.substr(copied, begin - copied)).append(edit.text);
        result.append(std::ranges::count(text_.substr(begin, edit.end - begin), '\n'), '\n');
        copied = edit.end;
    }
    return result.append(text_.substr(copied));
}

bool takes(const Signature& kernel, AddressSpace space) {
    return std::ranges::count(kernel.parameters, space, &KernelParameter::space) != 0;
}

void lay_out_row(Signature& kernel) {
    std::uint32_t end = 0;
    kernel.row_alignment = offset_size;
    for (KernelParameter& parameter : kernel.parameters) {
        if (!parameter.is_buffer() && parameter.space != AddressSpace::value) continue;
        const std::uint32_t alignment = parameter.is_buffer() ? offset_size : parameter.type.alignment;
        parameter.row_offset = align_up(end, alignment);
        end = parameter.row_offset +
              (parameter.is_buffer() ? offset_size : static_cast<std::uint32_t>(parameter.type.size));
        kernel.row_alignment = std::max(kernel.row_alignment, alignment);
    }
    // A kernel with an empty row reads none, so it cannot tell that rows take room.
    kernel.row_size = align_up(std::max(end, 1U), kernel.row_alignment);
}

std::vector<std::string> rewritten_parameter_names(const Signature& kernel) {
    std::vector<std::string> names;
    std::vector<std::string> offsets;
    for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
        const KernelParameter& parameter = kernel.parameters[i];
        if (parameter.is_buffer()) {
            names.push_back(fmt::format("ceria__base{}", i));
            offsets.push_back(fmt::format("ceria__offset{}", i));
        } else {
            names.push_back(parameter.space == AddressSpace::value ? fmt::format("ceria__value{}", i) : parameter.name);
        }
    }
    names.insert(names.end(), offsets.begin(), offsets.end());
    names.insert(names.end(), {"ceria__table", "ceria__first_row"});
    return names;
}

std::size_t rewritten_parameter_bytes(const Signature& kernel) {
    std::size_t bytes = 0;
    for (const KernelParameter& parameter : kernel.parameters) {
        const bool is_value = parameter.space == AddressSpace::value;
        bytes = is_value ? align_up(bytes, parameter.type.alignment) + parameter.type.size
                         : align_up(bytes, offset_size) + offset_size;
    }
    const std::size_t added = rewritten_parameter_names(kernel).size() - kernel.parameters.size();
    return align_up(bytes, offset_size) + added * offset_size;
}

} // namespace ceria::detail
