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

KernelSymbol::KernelSymbol(const std::string& symbol) : name(symbol) {
    // The name of an `extern "C"` kernel may happen to be that of a mangled type, as `f` is.
    if (!symbol.starts_with("_Z")) return;
    const std::string whole = boost::erase_all_copy(boost::core::demangle(symbol.c_str()), "(anonymous namespace)::");
    if (!whole.ends_with(')')) return;

    std::string_view rest(whole.data(), whole.size() - 1);
    const std::string list = take_last(rest, '(');
    // A template's name has its return type before it.
    name = take_last(rest, ' ');
    for (std::string_view types = list; !types.empty();) parameter_types.push_back(take_last(types, ','));
    std::ranges::reverse(parameter_types);
}

} // namespace ceria::detail
