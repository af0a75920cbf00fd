#pragma once

#include "cuda/Context.h"
#include "cuda/CudaAllocation.h"
#include "cuda/CudaArenas.h"
#include "cuda/CudaQueues.h"
#include "gpu/Device.h"

#include <map>

namespace ceria::detail {

/// Gives a module's variables the values of a launch's symbols, for that launch alone. All such launches are on the run
/// queue, so they take turns. Each call needs the context current.
class CudaSymbols {
public:
    CudaSymbols(const Context& context, CudaQueues& queues, const CudaArenas& arenas)
        : context_(context), queues_(queues), arenas_(arenas) {}

    /// Before the launch.
    void set(const Launch& launch);
    /// After it: copies out the outputs, unless it was refused, and gives each variable its own value back.
    void reset(const Launch& launch, bool has_run);

private:
    template <class Visit>
    static void for_each_symbol(const Launch& launch, Visit visit);
    void copy(CUdeviceptr to, CUdeviceptr from, std::size_t bytes);

    const Context& context_;
    CudaQueues& queues_;
    const CudaArenas& arenas_;
    std::map<CUdeviceptr, CudaAllocation> own_values_; ///< By the variable's address.
};

} // namespace ceria::detail
