#pragma once

#include "Harness.h"
#include "Row.h"

#include <stdexcept>

// Each workload is called in a fresh process, and throws if any contender's result is wrong.

namespace bench {

/// Says why a workload does not apply to this machine or build, which is no failure.
struct LeftOut : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// On the first of Ceria's devices, through OpenCL.

Rows small_tasks(const Settings& settings);
Rows uniform_tasks(const Settings& settings);
Rows ragged_tasks(const Settings& settings);
Rows kernel_chain(const Settings& settings);
Rows round_trip(const Settings& settings);
Rows ordinary_stream(const Settings& settings);
Rows pinned_stream(const Settings& settings);
Rows copy_and_compute(const Settings& settings);
Rows over_budget(const Settings& settings);
Rows count_words(const Settings& settings);
Rows idle(const Settings& settings);
Rows large_images(const Settings& settings);
Rows serving(const Settings& settings);

// Scientific programs in their natural form, against the workarounds that they make needless.

Rows solver_in_blocks(const Settings& settings);
Rows halos(const Settings& settings);
Rows alignment(const Settings& settings);
Rows particles(const Settings& settings);
Rows lent_blocks(const Settings& settings);

// On the same through CUDA.

/// A function of the folder cuda/, with C linkage. It adds its rows.
using CudaWorkload = void(const Settings& settings, Rows& rows);
/// Runs the one of that name, or throws `LeftOut`.
Rows on_card(const char* workload, const Settings& settings);

// On the devices and the CPU cores, apart and together.

Rows place_serial(const Settings& settings);
Rows place_memory_bound(const Settings& settings);
Rows place_wide(const Settings& settings);
Rows place_mixed(const Settings& settings);

// The examples, in the same ways.

Rows word_count_ways(const Settings& settings);
Rows against_wc(const Settings& settings);
Rows sort_ways(const Settings& settings);
Rows fft_ways(const Settings& settings);
Rows pi_ways(const Settings& settings);
Rows heat_ways(const Settings& settings);
Rows cholesky_ways(const Settings& settings);
Rows large_cholesky(const Settings& settings);

// On the CPU cores.

Rows empty_tasks(const Settings& settings);
Rows chain_by_waits(const Settings& settings);
Rows stencil(const Settings& settings);
Rows recursions(const Settings& settings);
Rows merge_sort(const Settings& settings);
Rows replayed_wavefront(const Settings& settings);
Rows scaling(const Settings& settings);
Rows long_run(const Settings& settings);

} // namespace bench
