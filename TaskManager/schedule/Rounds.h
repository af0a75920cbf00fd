#pragma once

// The task of `spawn_while` is a bundle that Core starts again and again.

#include "graph/Graph.h"
#include "schedule/DataMover.h"

#include <cstdint>

namespace ceria::detail {

enum class Round : std::uint8_t {
    runs,
    waits, ///< For the loop's predecessors, or for its flag.
    none,  ///< The loop is over, or has been skipped.
};

/// Call it each time that the loop is started. It keeps to `runs` until that round has ended.
Round begin_round(Task& loop, const Graph& graph, DataMover& mover);

/// For a loop whose members have ended. Returns whether it is to be started again, and then has readied it.
bool end_round(Task& loop);

} // namespace ceria::detail
