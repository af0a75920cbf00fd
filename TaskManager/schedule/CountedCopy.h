#pragma once

#include "graph/Graph.h"
#include "schedule/DataMover.h"
#include "schedule/DeviceRouter.h"

#include <optional>

namespace ceria::detail {

/// Adds a copy with a count to the lists of the device that has its source, if its target is lent memory that no device
/// has. That list then downloads the count, and after it the elements. Returns nothing if the copy is not of that kind.
std::optional<Route> list_prefix(Task& copy, const Directory& directory, const DeviceRoster& roster, DataMover& mover);

/// Reads the count of any other copy that has one, so that no more of its source is moved than it copies. A count that
/// does not suit becomes the task's error. Returns false if the task now waits for its predecessors, or for the count.
bool settle_count(Task& copy, Graph& graph, DataMover& mover);

/// Gives a copy with a count its whole source again. Call it once the copy has run, and before it ends.
void restore_source(Task& copy);

} // namespace ceria::detail
