#pragma once

// The runtimes, on tasks that spawn tasks and on graphs that are run again. A contender keeps its runtime alive, and
// the problem outlives it.

#include "Harness.h"
#include "problems/Graphs.h"
#include "problems/MergeSort.h"
#include "problems/Recursions.h"

namespace bench {

/// It waits for each child by its handle.
Contender ceria_recursion(Recursion& problem, unsigned cores);
Contender ceria_recursion_in_groups(Recursion& problem, unsigned cores);
Contender ceria_sort(MergeSort& problem, unsigned cores);
Contender ceria_replay(Wavefront& problem, unsigned cores);

// Each of these exists only if the peer was found: BENCH_TBB and BENCH_TASKFLOW say so.

Contender onetbb_recursion(Recursion& problem, unsigned cores);
Contender onetbb_sort(MergeSort& problem, unsigned cores);
Contender taskflow_recursion(Recursion& problem, unsigned cores);
Contender taskflow_replay(Wavefront& problem, unsigned cores);

} // namespace bench
