#include "cuda/Compilers.h"

#include <ceria/Error.h>

#include <boost/tokenizer.hpp>
#include <fmt/core.h>

#include <algorithm>

namespace ceria::detail {

namespace {

std::vector<std::string> options_of(const KernelSource& source) {
    const boost::tokenizer<boost::char_separator<char>> words(source.options, boost::char_separator<char>(" "));
    return {words.begin(), words.end()};
}

/// An option's short name has one dash, and its long name two.
std::string_view without_dashes(std::string_view option) {
    return option.substr(std::min(option.find_first_not_of('-'), option.size()));
}

bool names_target(const std::string& option) {
    const std::string_view name = without_dashes(option);
    // The last is in the value of nvcc's `-gencode`.
    return name.starts_with("arch") || name.starts_with("gpu-architecture") ||
           name.find("arch=compute_") != std::string_view::npos;
}

} // namespace

std::vector<std::string> compiler_options(const KernelSource& source, int architecture) {
    std::vector<std::string> options = options_of(source);
    if (std::ranges::none_of(options, names_target)) options.push_back(fmt::format("-arch=compute_{}", architecture));
    return options;
}

std::vector<std::string> assembler_options(const KernelSource& source) {
    std::vector<std::string> options;
    for (const std::string& option : options_of(source)) {
        const std::string_view name = without_dashes(option);
        if (name.starts_with("maxrregcount=") || name.starts_with("Xptxas=") || name == "lineinfo")
            options.push_back("-" + std::string(name));
    }
    return options;
}

std::vector<const char*> pointers_to(const std::vector<std::string>& words) {
    std::vector<const char*> pointers(words.size());
    std::ranges::transform(words, pointers.begin(), [](const std::string& word) { return word.c_str(); });
    return pointers;
}

void refuse_source(const KernelSource& source, std::string_view status, std::string log) {
    log.erase(log.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
    throw BuildError(fmt::format("{} does not build for CUDA{} ({}):\n{}", source.name,
                                 source.options.empty() ? "" : fmt::format(" with the options `{}`", source.options),
                                 status, log));
}

} // namespace ceria::detail
