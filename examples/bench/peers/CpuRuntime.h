#pragma once

#include "Harness.h"
#include "problems/Graphs.h"

#include <memory>
#include <string>
#include <vector>

namespace bench {

/// A task runtime on CPU cores. It and the problem outlive the contenders that it makes.
class CpuRuntime {
public:
    CpuRuntime() = default;
    CpuRuntime(const CpuRuntime&) = delete;
    CpuRuntime& operator=(const CpuRuntime&) = delete;
    virtual ~CpuRuntime() = default;

    /// The threads that run tasks.
    [[nodiscard]] virtual unsigned workers() const = 0;
    virtual Contender updates(Updates& problem) = 0;
    virtual Contender stencil(Stencil& problem) = 0;
};

std::unique_ptr<CpuRuntime> ceria_on_cpu(unsigned cores);

// Each of these exists only if the peer was found: BENCH_OPENMP, BENCH_STARPU and BENCH_TBB say so.

std::unique_ptr<CpuRuntime> openmp(unsigned cores);
std::unique_ptr<CpuRuntime> starpu_on_cpu(unsigned workers);
std::unique_ptr<CpuRuntime> onetbb(unsigned cores);

} // namespace bench
