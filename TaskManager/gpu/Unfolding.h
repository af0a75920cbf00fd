#pragma once

#include "gpu/CommandGraph.h"

namespace ceria::detail {

/// A replay that has more costs less as it is, since nothing is done for each of its tasks.
inline constexpr std::size_t most_unfolded_commands = 64;

/// Puts the launches of small replays into the list itself, where several are independent, so that the later passes
/// can fuse and merge them with each other. A `Join` takes the place of each. The graph is sorted, before and after.
/// A loop's replay that is unfolded runs one round.
void unfold_replays(CommandGraph& graph);

} // namespace ceria::detail
