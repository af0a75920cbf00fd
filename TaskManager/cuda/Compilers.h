#pragma once

// What the calls of NVRTC, nvcc and nvJitLink have in common.

#include "program/KernelSource.h"

#include <string>
#include <string_view>
#include <vector>

namespace ceria::detail {

/// The source's options, and one for the architecture unless they name their own.
std::vector<std::string> compiler_options(const KernelSource& source, int architecture);

/// Those of the source's options that act after PTX.
std::vector<std::string> assembler_options(const KernelSource& source);

/// The words as C takes them. They must outlive the result.
std::vector<const char*> pointers_to(const std::vector<std::string>& words);

/// Throws the `BuildError` for a source that a compiler has turned down.
[[noreturn]] void refuse_source(const KernelSource& source, std::string_view status, std::string log);

} // namespace ceria::detail
