#pragma once

#include "cuda/Context.h"
#include "cuda/CudaLauncher.h"
#include "cuda/CudaQueues.h"
#include "gpu/Device.h"

#include <ceria/cuda.h>

#include <array>
#include <exception>

namespace ceria::detail {

/// Calls the native functions of replays, for their work to run or to be captured.
///
/// Each queue has a **twin** for that: a stream with its own objects. A graph runs on the run queue, so it could not
/// share a workspace with the calls on a side queue. A replay's calls are run on the twins before any is captured, so
/// what a function sets up at its first call does not become part of a graph.
class CudaCapture {
public:
    CudaCapture(const Context& context, CudaQueues& queues, CudaLauncher& launcher)
        : context_(context), queues_(queues), launcher_(launcher) {}
    CudaCapture(const CudaCapture&) = delete;
    CudaCapture& operator=(const CudaCapture&) = delete;
    ~CudaCapture();

    /// As `Device::call_in_replay`.
    std::exception_ptr call(const Launch& launch, Queue routed);

    /// Calls the function on the twin of the launch's queue, and runs nothing of what it enqueues. The context must be
    /// current. Throws `DeviceError` if the function throws, or does anything that a graph could not repeat.
    Owned<CUgraph> capture(const Launch& launch);

private:
    struct Twin {
        Owned<CUstream> stream;
        CudaStream::Kept kept;
    };

    CudaStream twin_of(Queue queue);
    void hold(CUstream later, CUstream earlier);

    const Context& context_;
    CudaQueues& queues_;
    CudaLauncher& launcher_;
    Owned<CUevent> event_;
    std::array<Twin, queue_count> twins_;
};

} // namespace ceria::detail
