#pragma once

#include "cuda/Context.h"
#include "cuda/CudaArenas.h"
#include "cuda/CudaQueues.h"
#include "cuda/CudaSymbols.h"
#include "gpu/Device.h"

#include <ceria/cuda.h>

#include <array>
#include <exception>
#include <optional>
#include <vector>

namespace ceria::detail {

/// Runs kernels and native functions on a card. `Device` has the contracts.
class CudaLauncher {
public:
    CudaLauncher(const Context& context, CudaQueues& queues, CudaArenas& arenas)
        : context_(&context), queues_(queues), arenas_(arenas), symbols_(context, queues, arenas) {}
    CudaLauncher(const CudaLauncher&) = delete;
    CudaLauncher& operator=(const CudaLauncher&) = delete;
    ~CudaLauncher();

    bool launch(const Launch& launch, Device::TicketOut ticket);
    void launch_merged(const MergedLaunch& launch, Device::TicketOut ticket);
    std::exception_ptr call(const Launch& launch);
    /// The same on any stream, with the context current.
    [[nodiscard]] std::exception_ptr call_on(const CudaStream& worker, const Launch& launch) const;

    // The results point into this object until the next call. The context must be current.
    /// Nothing if the card cannot run that shape.
    std::optional<CUDA_KERNEL_NODE_PARAMS> describe(const Launch& launch);
    CUDA_KERNEL_NODE_PARAMS describe(const MergedLaunch& launch);

private:
    [[nodiscard]] CUstream stream(Queue queue) const { return queues_.stream(queue); }
    [[nodiscard]] CUdeviceptr pointer(DeviceAddress address) const { return arenas_.pointer(address); }

    /// It needs the context current.
    template <class Command>
    void timed(Queue queue, Command command) {
        queues_.timed(queue, command);
    }

    const Context* context_;
    CudaQueues& queues_;
    const CudaArenas& arenas_;
    CudaSymbols symbols_;
    std::array<CudaStream::Kept, queue_count> kept_;

    // Of the launch being described.
    std::vector<CUdeviceptr> pointers_;
    merged::Options options_;
    std::vector<void*> arguments_;
};

} // namespace ceria::detail
