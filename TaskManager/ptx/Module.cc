#include "ptx/Module.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

namespace ceria::detail {

namespace {

constexpr std::size_t none = std::string_view::npos;

/// `.file` lines go too, since a file's name may hold any letter.
std::string without_comments(std::string_view ptx) {
    std::string text;
    for (std::size_t at = 0; at < ptx.size();) {
        const std::string_view rest = ptx.substr(at);
        if (rest.starts_with("//") || rest.starts_with(".file")) {
            at = ptx.find('\n', at);
        } else if (rest.starts_with("/*")) {
            at = std::min(ptx.find("*/", at + 2), ptx.size()) + 2;
            text += ' ';
        } else {
            text += ptx[at++];
        }
    }
    return text;
}

std::size_t closing_brace(std::string_view text, std::size_t open) {
    int depth = 0;
    for (std::size_t at = open; (at = text.find_first_of("{}", at)) != none; ++at) {
        depth += text[at] == '{' ? 1 : -1;
        if (depth == 0) return at;
    }
    throw BuildError("the PTX leaves a brace open");
}

/// `head` is a function's text up to its body.
PtxModule::Function helper_of(std::string_view head, std::string_view body) {
    head.remove_prefix(head.find(".func") + std::string_view(".func").size());
    std::string_view result;
    if (const std::size_t open = head.find_first_not_of(" \t\n"); open != none && head[open] == '(') {
        result = head.substr(0, head.find(')') + 1);
        head.remove_prefix(std::min(head.find(')'), head.size()));
    }
    const std::vector<std::string_view> words = ptx_words(head);
    if (words.empty()) throw BuildError("the PTX has a function with no name");
    const std::string_view symbol = words.front();
    return {symbol, head.substr(symbol.end() - head.begin()), body, false, result};
}

/// As in `.param .align 8 .b8 name[16]` or `.param .u64 .ptr .global .align 4 name`.
PtxModule::Parameter parameter_of(std::string_view declaration) {
    PtxModule::Parameter parameter{declared_name(declaration)};
    const std::vector<std::string_view> words = ptx_words(declaration);
    for (std::size_t i = 0; i + 1 < words.size(); ++i) {
        const std::string_view word = words[i];
        if (word == ".align") parameter.alignment = number_in(words[i + 1]);
        if (word.starts_with(".ptr")) parameter.is_pointer = true;
        if (word.size() > 2 && word.front() == '.' && number_in(word.substr(2)) != 0) parameter.type = word;
        if (word == parameter.name) parameter.count = number_in(words[i + 1]);
    }
    return parameter;
}

/// The variable that a statement outside all functions defines, if any.
std::optional<PtxModule::Variable> variable_of(std::string_view statement) {
    using enum PtxModule::Space;
    const std::vector<std::string_view> words = ptx_words(statement.substr(0, statement.find_first_of("[=")));
    const auto says = [&](std::string_view word) { return std::ranges::count(words, word) != 0; };
    if (says(".func") || says(".entry") || !(says(".const") || says(".global") || says(".shared"))) return std::nullopt;
    return PtxModule::Variable{words.back(),
                               says(".const")    ? constant
                               : says(".global") ? global
                                                 : shared,
                               statement.substr(std::min(statement.find('='), statement.size())), statement};
}

} // namespace

std::string target_of(std::string_view ptx) {
    const std::string text = without_comments(ptx);
    const std::size_t at = std::min(text.find(".target"), text.size());
    const std::vector<std::string_view> words = ptx_words(std::string_view(text).substr(at, 64));
    if (words.size() < 2 || !words[1].starts_with("sm_")) throw BuildError("the PTX names no target");
    return std::string(words[1]);
}

int architecture_of(std::string_view target) {
    return static_cast<int>(number_in(target.substr(target.find('_') + 1)));
}

bool runs_on(std::string_view target, int architecture) {
    const int own = architecture_of(target);
    return own == architecture || (own < architecture && !target.ends_with('a') && !target.ends_with('f'));
}

std::string binary_target(std::string_view target, int architecture) {
    const bool is_for_older = runs_on(target, architecture) && architecture_of(target) != architecture;
    return is_for_older ? fmt::format("sm_{}", architecture) : std::string(target);
}

std::vector<PtxModule::Parameter> PtxModule::Function::parameters() const {
    std::vector<Parameter> parameters;
    std::string_view rest = header.substr(0, header.find(')'));
    while (contains(rest, ".param") || contains(rest, ".reg")) {
        const std::size_t end = std::min(rest.find(','), rest.size());
        parameters.push_back(parameter_of(rest.substr(0, end)));
        rest = rest.substr(end).substr(end == rest.size() ? 0 : 1);
    }
    return parameters;
}

std::string_view PtxModule::Function::result_name() const {
    return result.empty() ? result : declared_name(result);
}

PtxModule::PtxModule(std::string_view ptx) : text_(without_comments(ptx)) {
    const std::string_view text = text_;
    for (std::size_t at = 0, end = 0; (end = text.find_first_of(";{", at)) != none; at = end + 1) {
        const std::string_view head = text.substr(at, end - at);
        const std::vector<std::string_view> words = ptx_words(head);
        const auto says = [&](std::string_view word) { return std::ranges::count(words, word) != 0; };
        if (text[end] == ';') {
            if (says(".extern") && says(".shared")) dynamic_arrays_.push_back(words.back());
            if (const auto variable = variable_of(head)) variables_.push_back(*variable);
            continue;
        }
        const std::size_t open = std::exchange(end, closing_brace(text, end));
        const std::string_view body = text.substr(open + 1, end - open - 1);
        if (const auto variable = variable_of(text.substr(at, end + 1 - at)); variable && head.find('=') != none)
            variables_.push_back(*variable);
        if (says(".func")) functions_.push_back(helper_of(head, body));
        if (!says(".entry")) continue;
        if (words.back() == ".entry") throw BuildError("the PTX has a kernel with no name");
        const std::string_view symbol = *(std::ranges::find(words, ".entry") + 1);
        functions_.push_back({symbol, head.substr(symbol.end() - head.begin()), body, true});
    }
}

std::string_view PtxModule::setting(std::string_view directive) const {
    const std::size_t at = text_.find(directive);
    if (at == none) throw BuildError(fmt::format("the PTX has no {}", directive));
    const std::string_view rest = std::string_view(text_).substr(at + directive.size());
    return trimmed(rest.substr(0, rest.find('\n')));
}

const PtxModule::Function& PtxModule::find(std::string_view symbol) const {
    const auto found = std::ranges::find(functions_, symbol, &Function::symbol);
    if (found == functions_.end()) throw BuildError(fmt::format("the compiler's PTX lacks the kernel {}", symbol));
    return *found;
}

std::vector<std::string> PtxModule::kernel_symbols() const {
    std::vector<std::string> symbols;
    for (const Function& function : functions_) {
        if (function.is_kernel) symbols.emplace_back(function.symbol);
    }
    return symbols;
}

std::size_t PtxModule::parameter_count(std::string_view symbol) const {
    return find(symbol).parameters().size();
}

bool PtxModule::uses_dynamic_shared_memory(std::string_view symbol) const {
    const std::vector<std::string_view> words = ptx_words(find(symbol).body);
    return std::ranges::find_first_of(words, dynamic_arrays_) != words.end();
}

std::array<std::size_t, 3> PtxModule::required_block(std::string_view symbol) const {
    const std::vector<std::string_view> words = ptx_words(find(symbol).header);
    auto word = std::ranges::find(words, ".reqntid");
    if (word == words.end()) return {};
    std::array<std::size_t, 3> sizes{1, 1, 1};
    for (std::size_t d = 0; d < sizes.size() && ++word != words.end() && number_in(*word) != 0; ++d)
        sizes[d] = number_in(*word);
    return sizes;
}

std::uint32_t PtxModule::widest_access(std::string_view symbol) const {
    const auto is_wide = [&](const Function& function) {
        return (!function.is_kernel || function.symbol == symbol) &&
               std::ranges::any_of(ptx_words(function.body), [](std::string_view word) {
                   return word.starts_with("wmma.") || contains(word, ".v8.") ||
                          (contains(word, ".v4.") && word.ends_with("64"));
               });
    };
    return std::ranges::any_of(functions_, is_wide) ? 32 : 16;
}

} // namespace ceria::detail
