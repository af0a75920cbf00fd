#pragma once

#include "cuda/Context.h"
#include "cuda/CudaArenas.h"
#include "cuda/CudaQueues.h"
#include "cuda/CudaSymbols.h"
#include "gpu/CommandGraph.h"
#include "gpu/Device.h"

#include <ceria/cuda.h>

#include <array>
#include <atomic>
#include <exception>
#include <map>
#include <memory>
#include <optional>
#include <vector>

namespace ceria::detail {

/// Runs kernels, graphs and native functions on a card. `Device` has the contracts.
class CudaLauncher {
public:
    CudaLauncher(const Context& context, CudaQueues& queues, CudaArenas& arenas)
        : context_(&context), queues_(queues), arenas_(arenas), symbols_(context, queues, arenas),
          has_freed_arena_(arenas.has_freed_arena()) {}
    CudaLauncher(const CudaLauncher&) = delete;
    CudaLauncher& operator=(const CudaLauncher&) = delete;
    ~CudaLauncher();

    bool launch(const Launch& launch, Device::TicketOut ticket);
    void launch_merged(const MergedLaunch& launch, Device::TicketOut ticket);
    bool replay(const command::Replay& replay);
    std::exception_ptr call(const Launch& launch);

private:
    struct Graph {
        std::weak_ptr<const CommandGraph> kept;
        Owned<CUgraphExec> executable; ///< Null until the kept graph has come a second time.
    };

    [[nodiscard]] CUstream stream(Queue queue) const { return queues_.stream(queue); }
    [[nodiscard]] CUdeviceptr pointer(DeviceAddress address) const { return arenas_.pointer(address); }

    // These need the context current.
    template <class Command>
    void timed(Queue queue, Command command) {
        queues_.timed(queue, command);
    }
    /// Nothing if the card cannot run that shape. The result points into this object until the next call.
    std::optional<CUDA_KERNEL_NODE_PARAMS> describe(const Launch& launch);
    Owned<CUgraphExec> instantiate(const CommandGraph& kept);

    const Context* context_;
    CudaQueues& queues_;
    const CudaArenas& arenas_;
    CudaSymbols symbols_;
    std::map<const CommandGraph*, Graph> graphs_;
    std::atomic<bool>& has_freed_arena_; ///< Since the last replay. The graphs then hold stale addresses.
    std::array<CudaStream::Kept, queue_count> kept_;

    // Of the launch being described.
    std::vector<CUdeviceptr> pointers_;
    std::vector<void*> arguments_;
};

} // namespace ceria::detail
