#pragma once

#include "opencl/OpenCl.h"
#include "program/KernelSource.h"
#include "program/Signature.h"

#include <filesystem>
#include <vector>

namespace ceria::detail {

struct BuiltProgram {
    cl::Program original;
    cl::Program rewritten; ///< Null if no kernel is rewritten.
    cl::Program flat;      ///< Null if none has a flat form.
    std::vector<Signature> kernels;
    bool from_cache = false;
};

/// Builds a source for one device, or loads it from `cache_dir` unless that is empty. Any thread may call it.
///
/// Throws `BuildError` with the compiler's log if the source as written does not build. A kernel whose rewrite is not
/// sure to be right is left as it is.
BuiltProgram build_program(const cl::Context& context, const cl::Device& device, const KernelSource& source,
                           const std::filesystem::path& cache_dir);

} // namespace ceria::detail
