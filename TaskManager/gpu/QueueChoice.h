#pragma once

#include "gpu/CommandGraph.h"

namespace ceria::detail {

/// Gives each command a queue, and turns the edges that cross between queues into as few waits as will do. Uploads and
/// downloads get queues of their own, unless the list copies so little that the waits would cost more than the overlap
/// gains. The graph is sorted and packed.
void choose_queues(CommandGraph& graph);

} // namespace ceria::detail
