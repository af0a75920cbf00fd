#pragma once

#include "graph/Graph.h"

namespace ceria::test {

/// As Core does for a task that is no express one. Returns false if it is put off.
inline bool admit_to(detail::Graph& graph, detail::Task& task) {
    graph.admit(task);
    return graph.link_unless_put_off(task);
}

} // namespace ceria::test
