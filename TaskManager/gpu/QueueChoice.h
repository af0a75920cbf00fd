#pragma once

#include "gpu/CommandGraph.h"

namespace ceria::detail {

/// How far a graph's kernels may leave the run queue.
struct Spread {
    bool takes_launches = false; ///< Those that are too narrow to fill the device.
    bool takes_calls = false;    ///< Those of native functions that ask for it.
    bool overtakes = false;      ///< They need nothing of the lists before, and so need not wait for them.
    std::size_t next_side = 0;   ///< Where the last graph left off, so that lists in flight use different queues.
    unsigned busy_sides = 0;     ///< A bit for each side queue that is to be left alone. Some are always free.
};

/// Fills in the graph's routing: gives each command a queue, and turns the edges that cross between queues into as few
/// waits as will do. Uploads and downloads get queues of their own, unless the list copies so little that the waits
/// would cost more than the overlap gains. The graph is sorted and packed.
void choose_queues(CommandGraph& graph, const DeviceLimits& limits, Spread& spread);

} // namespace ceria::detail
