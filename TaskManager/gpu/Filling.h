#pragma once

// The pass that has a kernel do a list's fills, so that they can be part of a merged launch.

#include "gpu/CommandGraph.h"

#include <optional>

namespace ceria::detail {

/// The back end of the list's kernels, if a kernel would do its first fill at less cost than the driver.
std::optional<Api> api_for_fill(const CommandGraph& graph);

/// Replaces that fill with a launch of the kernel of `program/FillSource.h`.
void launch_fill(CommandGraph& graph, Kernel& filler);

} // namespace ceria::detail
