#pragma once

#include "graph/Graph.h"
#include "schedule/DataMover.h"

namespace ceria::detail {

/// Reads the count of a copy that has one, so that no more of its source is moved than it copies. A count that does not
/// suit becomes the task's error. Returns false if the task now waits for its predecessors, or for the count.
bool settle_count(Task& copy, Graph& graph, DataMover& mover);

/// Gives a copy with a count its whole source again. Call it once the copy has run, and before it ends.
void restore_source(Task& copy);

} // namespace ceria::detail
