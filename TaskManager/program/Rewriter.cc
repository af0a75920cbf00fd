#include "program/Rewriter.h"

#include "program/BuiltInTypes.h"
#include "program/ConstantPointers.h"
#include "program/LineMap.h"
#include "program/TypeProbe.h"

#include <fmt/format.h>

#include <algorithm>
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

/// Whether the token is a replaced function's name that a directive defines or undefines.
bool is_redefined(const Tokens& tokens, std::size_t index) {
    const std::string_view directive = tokens.directive_at(index - 2);
    return (directive == "define" || directive == "undef") && is_replaced(tokens[index].text);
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
        if (!token.in_directive || !is_replaced(token.text)) continue;
        if (is_redefined(tokens, i) ? conditions == 0 : directive != "define")
            return fmt::format("the source names `{}` in `#{}`", token.text, directive);
    }
    return {};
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
    if (parameter.is_attached()) return parameter.declaration;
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
        if (!parameter.takes_range() && parameter.space != AddressSpace::value) continue;
        const std::string type = parameter.takes_range() ? "ceria__offset" : parameter.type_name;
        const std::string aligned = parameter.takes_range() ? "8" : fmt::format("__alignof__({})", type);
        constants += fmt::format("ceria__at{0} = ceria__align({1}, {2}), ceria__most{0} = ceria__align({3}, {2}), ", i,
                                 end, aligned, alignment);
        end = fmt::format("ceria__at{} + sizeof({})", i, type);
        alignment = fmt::format("ceria__most{}", i);
    }
    return fmt::format("enum {{ {}ceria__row_size = ceria__align({}, {}) }};", constants, end, alignment);
}

/// Declares the original's parameters, on one line.
std::string prologue(const Signature& kernel, Launches launches) {
    std::string text = fmt::format(" {} {} ", row_layout(kernel), opening_statements(launches));
    std::string declarations;
    for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
        const KernelParameter& parameter = kernel.parameters[i];
        if (parameter.space == AddressSpace::local || parameter.is_attached()) continue;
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

/// It calls the kernel as for a lone task, with each row's values and offsets in turn. The barrier before the call is
/// only for speed: without it PoCL 3.1 takes twice as long.
std::string strand_entry(const Signature& kernel) {
    std::vector<std::string> arguments = rewritten_parameter_names(kernel);
    std::size_t next_offset = kernel.parameters.size();
    for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
        const KernelParameter& parameter = kernel.parameters[i];
        arguments[parameter.is_buffer() ? next_offset++ : i] =
            fmt::format("*(__global const {}*)(ceria__row + ceria__at{})",
                        parameter.is_buffer() ? "ceria__offset" : parameter.type_name, i);
    }
    return fmt::format(
        "\n__kernel void {}({}, ceria__offset ceria__links) {{ {}"
        " for (ceria__offset ceria__link = 0; ceria__link < ceria__links; ++ceria__link) {{ ceria__meet();"
        " __global const ceria__byte* ceria__row ="
        " ceria__table + ceria__first_row + ceria__link * ceria__row_size;"
        " {}({}); ceria__meet(); }} }}\n",
        strand_name(kernel), parameter_list(kernel), row_layout(kernel), kernel.name, fmt::join(arguments, ", "));
}

bool may_loop(std::string_view word) {
    return word == "for" || word == "while" || word == "goto";
}

template <class Size>
Size align_up(Size size, std::uint32_t alignment) {
    return (size + alignment - 1) / alignment * alignment;
}

} // namespace

Rewriter::Rewriter(std::string_view text, const Tokens& tokens, bool shares_memory)
    : text_(text), tokens_(tokens), shares_memory_(shares_memory), meddling_(meddling(tokens)), outline_(tokens),
      see_groups_(
          outline_.users_of([](std::string_view word) { return shows_groups(word) || word == Outline::pasting; })),
      have_loops_(outline_.users_of(may_loop)) {}

bool Rewriter::may_be_flat() const {
    return !outline_.users_of(is_replaced).contains(Outline::loose);
}

bool Rewriter::ignores_groups(const Signature& kernel) const {
    return outline_.is_sure() && outline_.is_function(kernel.name) && !see_groups_.contains(kernel.name) &&
           !see_groups_.contains(Outline::loose);
}

/// A kernel with no loop is short, so its launch is what it costs. That also leaves the compiler one plain loop with a
/// barrier, and no other that it might split at barriers of its own. Compilers differ in how a call passes a struct to
/// a kernel.
bool Rewriter::may_be_stranded(const Signature& kernel) const {
    const auto is_plain = [](const KernelParameter& parameter) {
        return parameter.is_buffer() || (parameter.space == AddressSpace::value && built_in_type(parameter.type_name));
    };
    return ignores_groups(kernel) && !have_loops_.contains(kernel.name) && !have_loops_.contains(Outline::loose) &&
           std::ranges::all_of(kernel.parameters, is_plain);
}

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

/// A call that this misses, as when a macro stands for the helper's name, has too few arguments and fails the build.
void Rewriter::pass_place_to_helpers(std::span<const Signature> kernels, Edits& edits) const {
    std::set<std::string_view> helpers =
        outline_.users_of([](std::string_view word) { return is_replaced(word) || word == Outline::pasting; });
    std::erase_if(helpers, [&](std::string_view name) { return !outline_.is_function(name) || is_replaced(name); });
    for (const Signature& kernel : kernels) helpers.erase(kernel.name);

    for (std::size_t i = 0; i < tokens_.size(); ++i) {
        if (tokens_[i + 1].text != "(" || !helpers.contains(tokens_[i].text)) continue;
        const bool is_void = tokens_[i + 2].text == "void" && tokens_[i + 3].text == ")";
        const std::size_t begin = tokens_[i + 1].end;
        edits.insert({begin,
                      {is_void ? tokens_[i + 2].end : begin,
                       fmt::format("{}{}", outline_.is_in_header(i) ? place_parameters : place_arguments,
                                   is_void || tokens_[i + 2].text == ")" ? "" : ", ")}});
    }
}

std::string Rewriter::rewrite(std::span<const Signature> kernels, Launches launches) const {
    Edits edits;
    if (launches == Launches::flat) pass_place_to_helpers(kernels, edits);
    for (const Signature& kernel : kernels) {
        std::string opening = prologue(kernel, launches);
        if (launches == Launches::flat && ignores_groups(kernel)) opening += dismissal_of_spares;
        for (const Definition& definition : definitions_of(kernel.name).all) {
            edits.insert({definition.parameters_begin, {definition.parameters_end, parameter_list(kernel)}});
            if (!definition.brace) continue;
            const auto [pragmas, end] = opening_pragmas(tokens_, *definition.brace);
            edits.insert({tokens_[*definition.brace].end, {end, pragmas + opening}});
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

    std::string result = prelude_for(tokens_, launches, shares_memory_);
    std::size_t copied = 0;
    for (const auto& [begin, edit] : edits) {
        if (begin < copied) continue;
        result.append(text_.substr(copied, begin - copied)).append(edit.text);
        result.append(std::ranges::count(text_.substr(begin, edit.end - begin), '\n'), '\n');
        copied = edit.end;
    }
    return result.append(text_.substr(copied));
}

std::string Rewriter::rewrite_with_strands(std::span<const Signature> kernels) const {
    std::string text = std::string(link_barrier) + rewrite(kernels, Launches::lone_and_layered) + "\n";
    for (const Signature& kernel : kernels) {
        if (may_be_stranded(kernel)) text += strand_entry(kernel);
    }
    return text;
}

std::string strand_name(const Signature& kernel) {
    return fmt::format("{}strand_{}", reserved_prefix, kernel.name);
}

bool takes(const Signature& kernel, AddressSpace space) {
    return std::ranges::count(kernel.parameters, space, &KernelParameter::space) != 0;
}

void lay_out_row(Signature& kernel) {
    std::uint32_t end = 0;
    kernel.row_alignment = offset_size;
    for (KernelParameter& parameter : kernel.parameters) {
        if (!parameter.takes_range() && parameter.space != AddressSpace::value) continue;
        const std::uint32_t alignment = parameter.takes_range() ? offset_size : parameter.type.alignment;
        parameter.row_offset = align_up(end, alignment);
        end = parameter.row_offset +
              (parameter.takes_range() ? offset_size : static_cast<std::uint32_t>(parameter.type.size));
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
