#pragma once

#include "graph/Graph.h"
#include "schedule/DataMover.h"

#include <cstddef>
#include <cstdint>

namespace ceria::detail {

enum class Round : std::uint8_t {
    runs,
    waits, ///< For the loop's predecessors, or for its flag.
    none,  ///< The loop is over, or has been skipped.
};

/// The task of `spawn_while` is a bundle that Core starts again and again. Each start runs one round, or a batch of
/// them on a device that can test the flag itself.
class Rounds {
public:
    Rounds(const Graph& graph, DataMover& mover) : graph_(graph), mover_(mover) {}

    /// Call it each time that the loop is started. It keeps to `runs` until that start has ended.
    Round begin(Task& loop, std::size_t devices);

    /// For a loop whose members have ended. Returns whether it is to be started again, and then has readied it.
    bool end(Task& loop);

private:
    const Graph& graph_;
    DataMover& mover_;
    std::size_t kernel_loops_ = 0; ///< That have begun a round and are not over.
};

} // namespace ceria::detail
