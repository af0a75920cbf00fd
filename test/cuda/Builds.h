#pragma once

#include "Catch.h"
#include "cuda/CudaBackend.h"

#include <map>
#include <string>
#include <string_view>

namespace ceria::test {

/// Builds a source for one architecture, with no card, and gives its kernels by name.
inline std::map<std::string, detail::Signature> kernels_of(const detail::KernelSource& source) {
    const detail::StoredProgram program = detail::compile_cuda(source, 90);
    const std::string binary(program.original.begin(), program.original.end());
    CHECK(binary.starts_with("\177ELF"));
    std::map<std::string, detail::Signature> kernels;
    for (const detail::Signature& kernel : program.kernels) {
        // The linker must keep a `static` kernel too, though nothing in the module names it.
        const bool is_in_binary = binary.find(".text." + kernel.symbol) != std::string::npos;
        CHECK(is_in_binary);
        kernels.emplace(kernel.name, kernel);
    }
    return kernels;
}

inline std::map<std::string, detail::Signature> kernels_of(std::string_view text, std::string_view options = {}) {
    return kernels_of(detail::read_kernel_text(text, options, {}));
}

/// Their declarations, with commas between them.
inline std::string symbols_needed_by(const detail::Signature& kernel) {
    std::string all;
    for (const detail::KernelVariable& variable : kernel.variables) {
        if (variable.is_needed) all += (all.empty() ? "" : ", ") + variable.declaration();
    }
    return all;
}

} // namespace ceria::test
