#include "cuda/KernelSymbol.h"

#include "ptx/Statement.h"

#include <boost/algorithm/string/erase.hpp>
#include <boost/core/demangle.hpp>

#include <algorithm>
#include <string_view>

namespace ceria::detail {

namespace {

/// Takes off the end of `text` the last `separator` that is outside all brackets, and gives what followed it. With no
/// separator it takes all.
std::string take_last(std::string_view& text, char separator) {
    std::size_t at = text.size();
    for (int depth = 0; at != 0 && (depth != 0 || text[at - 1] != separator); --at) {
        if (text[at - 1] == ')' || text[at - 1] == '>') ++depth;
        if (text[at - 1] == '(' || text[at - 1] == '<') --depth;
    }
    std::string last(trimmed(text.substr(at)));
    text = text.substr(0, at == 0 ? 0 : at - 1);
    return last;
}

} // namespace

std::string source_spelling(std::string_view symbol) {
    // With `-rdc`, a `static` name has this before it, then the length of the file's id, and the id between two `_`.
    constexpr std::string_view relocatable = "__nv_static_";
    if (symbol.starts_with(relocatable)) {
        const std::size_t length = number_in(symbol.substr(relocatable.size()));
        symbol.remove_prefix(std::min(relocatable.size() + std::to_string(length).size() + length + 2, symbol.size()));
    }
    std::string name(symbol);
    // An `extern "C"` name may happen to be that of a mangled type, as `f` is.
    if (!symbol.starts_with("_Z")) return name;
    name = boost::erase_all_copy(boost::core::demangle(name.c_str()), "(anonymous namespace)::");
    // The compiler puts a `static` variable in a namespace of its own making.
    if (name.starts_with("_INTERNAL_")) name.erase(0, name.find("::") + 2);
    return name;
}

KernelSymbol::KernelSymbol(const std::string& symbol) : name(source_spelling(symbol)) {
    if (!name.ends_with(')')) return;
    const std::string whole = name;

    std::string_view rest(whole.data(), whole.size() - 1);
    const std::string list = take_last(rest, '(');
    // A template's name has its return type before it.
    name = take_last(rest, ' ');
    for (std::string_view types = list; !types.empty();) parameter_types.push_back(take_last(types, ','));
    std::ranges::reverse(parameter_types);
}

} // namespace ceria::detail
