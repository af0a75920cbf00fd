#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ceria::detail {

/// A symbol as the source would spell it, without what the compiler adds to keep a file's own names apart.
std::string source_spelling(std::string_view symbol);

/// What a kernel's symbol says of it, in the demangler's spelling.
struct KernelSymbol {
    explicit KernelSymbol(const std::string& symbol);

    std::string name; ///< As the global scope knows it: `blas::saxpy`, or `sum<int, 4>` for an instance of a template.
    std::vector<std::string> parameter_types; ///< None for an `extern "C"` kernel.
};

} // namespace ceria::detail
