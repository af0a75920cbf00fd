#pragma once

#include "Harness.h"
#include "problems/Graphs.h"

#include <memory>
#include <optional>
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
    /// A second way to run the updates, if the runtime has one for their shape.
    virtual std::optional<Contender> other_updates(Updates& /*problem*/) { return std::nullopt; }
    virtual Contender stencil(Stencil& problem) = 0;
};

std::unique_ptr<CpuRuntime> ceria_on_cpu(unsigned cores);

/// The name of oneTBB's second way to run a chain.
inline constexpr const char* onetbb_group_chain = "oneTBB, task_group";

// Each of these exists only if the peer was found: BENCH_OPENMP, BENCH_STARPU and BENCH_TBB say so.

std::unique_ptr<CpuRuntime> openmp(unsigned cores);
std::unique_ptr<CpuRuntime> starpu_on_cpu(unsigned workers);
std::unique_ptr<CpuRuntime> onetbb(unsigned cores);

} // namespace bench
