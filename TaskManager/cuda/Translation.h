#pragma once

#include "program/BuildInputs.h"
#include "program/KernelSource.h"
#include "program/Signature.h"

#include <string>
#include <vector>

namespace ceria::detail {

/// A source as PTX.
struct Translation {
    std::string ptx;
    std::vector<Signature> kernels; ///< With their names, their symbols and their parameters' types.
    BuildInputs inputs = {};
};

/// Compiles CUDA C++ with NVRTC if that can, and else with nvcc. PTX is only read. Throws `BuildError`.
Translation translate(const KernelSource& source, int architecture);

} // namespace ceria::detail
