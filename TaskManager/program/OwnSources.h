#pragma once

// The kernels that Ceria itself launches: folds, copies and the packer.

#include "program/KernelSource.h"

#include <string_view>
#include <vector>

namespace ceria::detail {

KernelSource read_own_source(std::string_view text, Api api);

/// Every one that a program can come to need. One that is missing here cannot run where there is no compiler.
std::vector<KernelSource> own_sources(Api api);

} // namespace ceria::detail
