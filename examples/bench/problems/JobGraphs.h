#pragma once

#include "Harness.h"
#include "problems/Jobs.h"

#include <cstddef>

// Each gives the same graph on every call. The sizes in the comments are the full ones.

namespace bench::graphs {

// Jobs that take next to no time, so that launching them is the cost. They have up to eight kernels.

/// 8,192 independent jobs of one kernel and 256 items.
JobGraph uniform(const Settings& settings);
/// 4,096 independent jobs of one kernel and 64 to 16,384 items, whose inputs overlap.
JobGraph ragged(const Settings& settings);
/// 8,192 independent jobs of eight kernels and four sizes.
JobGraph mixed(const Settings& settings);
/// 4,096 jobs of one work-group, each of which follows the last.
JobGraph chain(const Settings& settings);
/// The same with 32 work-groups each.
JobGraph deep(const Settings& settings);
/// 512 steps on a ring of 16 cells. A job reads its two neighbours of the step before.
JobGraph stencil(const Settings& settings);
/// 64 by 64 jobs, row by row. Each follows those to its left and above it.
JobGraph wavefront(const Settings& settings);
/// 8,192 jobs of eight kernels and four sizes, on parts that are drawn from 256.
JobGraph random(const Settings& settings);

// Jobs that use local memory and barriers, and take up to tens of microseconds.

/// A wavefront of 32 by 32 jobs, each of which sweeps over a tile.
JobGraph tiled_wavefront(const Settings& settings);
/// A binary tree of 1,023 reductions of unequal widths and lengths, from the leaves to the root.
JobGraph reduction_tree(const Settings& settings);
/// 1,024 sweeps, reductions and small matrix products, on parts that are drawn from 128.
JobGraph medley(const Settings& settings);

// Long jobs.

/// Independent jobs of 1,024 items, each of another kernel. They state no local size.
JobGraph narrow(const Settings& settings, unsigned kernels);
/// 6 products of matrices of 1,024 by 1,024, each of which follows the last.
JobGraph large_products(const Settings& settings);
/// 16 passes over three arrays of 64 MiB, likewise.
JobGraph large_passes(const Settings& settings);

} // namespace bench::graphs
