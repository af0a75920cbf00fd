#include "cuda/Ptx.h"

#include <ceria/Error.h>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <utility>

namespace ceria::detail {

namespace {

constexpr std::size_t none = std::string_view::npos;

/// The bytes of parameters that every card allows a kernel.
constexpr std::size_t most_parameter_bytes = 4096;

bool has(std::string_view text, std::string_view part) {
    return text.find(part) != none;
}

bool is_word_letter(char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || has("_$%.:", {&letter, 1});
}

std::size_t number_in(std::string_view word) {
    std::size_t number = 0;
    std::from_chars(word.data(), word.data() + word.size(), number);
    return number;
}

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
    throw BuildError("the compiler's PTX leaves a brace open");
}

/// Whether code can learn its block's place in the grid by some way other than the two registers that fusion hides.
bool has_back_door(std::string_view code) {
    return std::ranges::any_of(ptx_words(code), [](std::string_view word) {
        // Unlike a register, an instruction or a directive, a name of the program's has no `%` or dot.
        const bool is_of_ptx = word.starts_with('%') || has(word, ".");
        return (is_of_ptx && has(word, "cluster")) || word.starts_with("%envreg") ||
               word.starts_with("cudaLaunchDevice") || word.starts_with("__cudaCDP") || word.starts_with("cudaCGGet");
    });
}

/// Such as `mov.v4.u32 {a, b, c, d}, %ctaid`, and any use of the third dimension that is not a plain `mov.u32`.
bool reads_depth(std::string_view code) {
    return std::ranges::any_of(ptx_words(code), [](std::string_view word) {
        return (word.starts_with("%ctaid") || word.starts_with("%nctaid")) && !word.ends_with(".x") &&
               !word.ends_with(".y");
    });
}

struct Declared {
    std::string_view name;
    std::size_t alignment = 1; ///< If it states one, as a struct does.
};

std::vector<Declared> parameters_of(std::string_view header) {
    std::vector<Declared> parameters;
    const std::vector<std::string_view> words = ptx_words(header.substr(0, header.find(')')));
    for (std::size_t i = 0; i < words.size(); ++i) {
        if (words[i] == ".param") parameters.emplace_back();
        if (parameters.empty()) continue;
        if (words[i] == ".align" && i + 1 < words.size()) parameters.back().alignment = number_in(words[i + 1]);
        if (has(words[i], "_param_")) parameters.back().name = words[i];
    }
    return parameters;
}

/// `head` is a function's text up to its body.
PtxModule::Function helper_of(std::string_view head, std::string_view body) {
    head.remove_prefix(head.find(".func") + std::string_view(".func").size());
    std::string_view result;
    if (const std::size_t open = head.find_first_not_of(" \t\n"); open != none && head[open] == '(') {
        result = ptx_words(head.substr(0, head.find_first_of("[)"))).back();
        head.remove_prefix(head.find(')'));
    }
    const std::string_view symbol = ptx_words(head).at(0);
    return {symbol, head.substr(symbol.end() - head.begin()), body, false, result};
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
                               statement.substr(std::min(statement.find('='), statement.size()))};
}

/// Rewrites the statements of one kernel, or finds the cause for which it cannot.
class Fuser {
public:
    Fuser(const Signature& kernel, std::vector<Declared> declared) : kernel_(kernel), declared_(std::move(declared)) {}

    std::string rewrite(std::string_view body) {
        std::string text;
        for (std::size_t at = 0; at < body.size();) {
            // A line of inline assembly can hold several statements.
            const std::size_t end = std::min(body.find_first_of(";\n", at), body.size() - 1) + 1;
            text += rewrite_statement(body.substr(at, end - at));
            at = end;
        }
        return text;
    }

    std::string_view obstacle;

private:
    std::string rewrite_statement(std::string_view statement) {
        const std::vector<std::string_view> words = ptx_words(statement);
        for (std::size_t i = 0; i < words.size(); ++i) {
            const auto named = std::ranges::find(declared_, words[i], &Declared::name);
            if (named != declared_.end()) return load_from_row(statement, words, i, named - declared_.begin());
        }
        if (!reads_depth(statement)) return std::string(statement);
        if (words.size() != 3 || !words[0].starts_with("mov.") || !words[2].ends_with(".z"))
            obstacle = "its inline assembly reads the block's index";
        const std::string text = boost::replace_all_copy(std::string(statement), "%ctaid.z", "0");
        return boost::replace_all_copy(text, "%nctaid.z", "1");
    }

    /// `words[name]` is the parameter's.
    std::string load_from_row(std::string_view statement, const std::vector<std::string_view>& words, std::size_t name,
                              std::size_t index) {
        constexpr std::string_view load = "ld.param.";
        const KernelParameter& parameter = kernel_.parameters[index];
        const std::size_t open = statement.find('[');
        if (!words[0].starts_with(load) || open == none || !statement.ends_with("];") || words.size() > name + 2 ||
            has(statement, "-")) {
            obstacle = "it takes the address of a parameter";
            return {};
        }
        const std::size_t offset = parameter.row_offset + (name + 1 < words.size() ? number_in(words.back()) : 0);
        if (parameter.is_buffer()) {
            if (!words[0].ends_with("64") || words.size() != 3) obstacle = "it reads a part of a pointer";
            return fmt::format(
                "{0} ld.global.nc.u64 %ceria__offset, [%ceria__row+{1}]; add.u64 {2}, {2}, %ceria__offset;", statement,
                offset, words[1]);
        }
        if (declared_[index].alignment > parameter.type.alignment) obstacle = "a parameter is passed over-aligned";
        const std::size_t suffixes = statement.find(load) + load.size();
        return fmt::format("{}ld.global.nc.{}[%ceria__row+{}];", statement.substr(0, suffixes - load.size()),
                           statement.substr(suffixes, open - suffixes), offset);
    }

    const Signature& kernel_;
    std::vector<Declared> declared_;
};

} // namespace

std::vector<std::string_view> ptx_words(std::string_view text) {
    std::vector<std::string_view> words;
    for (const auto* at = text.begin(); (at = std::find_if(at, text.end(), is_word_letter)) != text.end();) {
        const auto* const end = std::find_if_not(at, text.end(), is_word_letter);
        words.emplace_back(std::exchange(at, end), end);
    }
    return words;
}

std::string target_of(std::string_view ptx) {
    const std::size_t at = ptx.find("\n.target ");
    if (at == none) throw BuildError("the compiler's PTX names no target");
    return std::string(ptx_words(ptx.substr(at, 64)).at(1));
}

std::string fused_symbol(std::string_view symbol) {
    return fmt::format("ceria__fused_{}", symbol);
}

std::vector<std::string_view> PtxModule::Function::parameter_names() const {
    std::vector<std::string_view> names;
    for (const Declared& parameter : parameters_of(header)) names.push_back(parameter.name);
    return names;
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
        if (const auto variable = variable_of(text.substr(at, end - at)); variable && head.find('=') != none)
            variables_.push_back(*variable);
        if (says(".func")) functions_.push_back(helper_of(head, body));
        if (!says(".entry")) continue;
        const std::string_view symbol = *(std::ranges::find(words, ".entry") + 1);
        functions_.push_back({symbol, head.substr(symbol.end() - head.begin()), body, true});
    }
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
    return parameters_of(find(symbol).header).size();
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
                   return word.starts_with("wmma.") || has(word, ".v8.") || (has(word, ".v4.") && word.ends_with("64"));
               });
    };
    return std::ranges::any_of(functions_, is_wide) ? 32 : 16;
}

std::optional<std::string> PtxModule::fuse_entry(Signature& kernel) const {
    const Function& entry = find(kernel.symbol);
    const std::vector<Declared> declared = parameters_of(entry.header);
    const auto sees_grid = [](const Function& helper) {
        return !helper.is_kernel && (reads_depth(helper.body) || has_back_door(helper.body));
    };
    const auto is_call = [](std::string_view word) { return word == "call" || word.starts_with("call."); };

    Fuser fuser(kernel, declared);
    std::string body;
    if (declared.size() != kernel.parameters.size() || kernel.row_size + sizeof(void*) > most_parameter_bytes) {
        fuser.obstacle = "its parameters leave no room for one more";
    } else if (has_back_door(entry.header) || has_back_door(entry.body)) {
        fuser.obstacle = "it uses clusters, the grid's group or launches of its own";
    } else if (std::ranges::any_of(ptx_words(entry.body), is_call) && std::ranges::any_of(functions_, sees_grid)) {
        fuser.obstacle = "a function that is not inlined reads the grid's third dimension";
    } else {
        body = fuser.rewrite(entry.body);
    }
    kernel.why_not_fused = fuser.obstacle;
    if (!fuser.obstacle.empty()) return std::nullopt;

    const std::size_t close = entry.header.find(')');
    return fmt::format(R"(
.visible .entry {}{}{} .param .u64 ceria__table{}{{
.reg .b64 %ceria__row, %ceria__offset;
.reg .b32 %ceria__task;
ld.param.u64 %ceria__row, [ceria__table];
cvta.to.global.u64 %ceria__row, %ceria__row;
mov.u32 %ceria__task, %ctaid.z;
mad.wide.u32 %ceria__row, %ceria__task, {}, %ceria__row;
{}}}
)",
                       fused_symbol(kernel.symbol), entry.header.substr(0, close), declared.empty() ? "" : ",",
                       entry.header.substr(close), kernel.row_size, body);
}

} // namespace ceria::detail
