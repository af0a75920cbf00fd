#pragma once

// Which tasks of one kernel may share a launch, and the pass that makes them do so. Nothing else decides that.

#include "gpu/CommandGraph.h"
#include "program/Signature.h"

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace ceria::detail {

/// Why a kernel's tasks never share a launch, for the user. Empty if they can.
std::string_view why_never_fused(const Signature& kernel);

/// How many tasks like its first a launch can run together. It is 1 for one that cannot fuse.
std::uint32_t most_tasks_in(const command::Launch& launch);

/// Whether a launch could take tasks that have this share, and are like its own in all but their ND-ranges.
bool has_room_for(const command::Launch& launch, const FlatShare& share);

/// Notes the ND-range of one such task, before it is counted in `tasks`.
void add_shape(command::Launch& launch, const LaunchShape& shape, const FlatShare& share);

/// Why two independent launches of one kernel cannot be one, for the user. Empty if they can, or if the program could
/// do nothing about it.
std::string_view why_not_fused(const command::Launch& a, const command::Launch& b);

/// Makes one launch of each long chain of like tasks of one work-group, where their kernel has a strand entry, and
/// leaves a `Join` in the place of each later link. The graph is sorted, and `fuse_launches` comes next.
void make_strands(CommandGraph& graph);

/// Fuses the launches of each level that may be one, and leaves a `Join` in the place of each that has gone. Then it
/// appends the rows of those with several tasks to the graph's table, which the device finds at `table`, or in place
/// if that is in arena 0. The latest upload before a launch brings its rows. The graph is sorted. Tasks whose rows
/// would take the table past `most_bytes` are launched one by one.
void fuse_launches(CommandGraph& graph, DeviceAddress table, std::size_t most_bytes = SIZE_MAX);

} // namespace ceria::detail
