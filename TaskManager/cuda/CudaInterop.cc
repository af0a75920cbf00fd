#include "cuda/CudaInterop.h"

#include "support/Bytes.h"

#include <ceria/Error.h>

#include <fmt/format.h>

#include <array>
#include <mutex>
#include <string_view>
#include <utility>

namespace ceria::detail {

namespace {

CUstream stream_of(const ProgramQueue& queue) {
    return static_cast<CUstream>(queue.handle);
}

/// Null for a default stream on a thread that has no context yet, and for one whose card is named.
CUcontext context_of(const ProgramQueue& queue) {
    CUstream stream = stream_of(queue);
    CUcontext context = nullptr;
    if (stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD) {
        if (!queue.card) CERIA_CU(cuCtxGetCurrent, &context);
    } else if (cu().cuStreamGetCtx(stream, &context) != CUDA_SUCCESS) {
        throw UsageError(fmt::format("{} is no CUDA stream", queue.handle));
    }
    return context;
}

/// An event that is recorded during a capture would draw Ceria's streams into the program's graph.
void refuse_capture(CUstream stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CERIA_CU(cuStreamIsCapturing, stream, &status);
    if (status != CU_STREAM_CAPTURE_STATUS_NONE)
        throw UsageError("the stream is being captured, and tasks cannot be part of the program's CUDA graph");
}

/// What the driver knows of an address. It leaves the zeros for one that it has never heard of.
struct PointerFacts {
    explicit PointerFacts(CUdeviceptr pointer) {
        std::array asked{CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_IS_MANAGED,
                         CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,   CU_POINTER_ATTRIBUTE_CONTEXT,
                         CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
        std::array<void*, asked.size()> answers{&type, &is_managed, &card, &context, &start, &bytes};
        CERIA_CU(cuPointerGetAttributes, static_cast<unsigned>(asked.size()), asked.data(), answers.data(), pointer);
    }

    unsigned type = 0;
    unsigned is_managed = 0;
    int card = 0;
    CUcontext context = nullptr; ///< Null for memory from a pool or from the virtual memory calls.
    CUdeviceptr start = 0;       ///< Of its allocation.
    std::size_t bytes = 0;
};

} // namespace

bool CudaInterop::has(const ProgramQueue& queue) const {
    CUcontext context = context_of(queue);
    // The runtime API starts each thread on card 0.
    if (context == nullptr) return queue.card.value_or(0) == context_.card();
    const Context::Scope scope(context);
    CUdevice card = 0;
    CERIA_CU(cuCtxGetDevice, &card);
    return card == context_.card();
}

void CudaInterop::check_queue(const ProgramQueue& queue) const {
    if (CUcontext context = context_of(queue); context != nullptr && context != context_.get())
        throw UsageError("the stream is of another CUDA context than the card's primary one, in which Ceria works");
    const Context::Scope scope(context_);
    refuse_capture(stream_of(queue));
}

Interop::Attached CudaInterop::attach(std::uint32_t arena, DeviceSpot memory, std::uint64_t bytes, bool /*is_const*/) {
    const Context::Scope scope(context_);
    const CUdeviceptr pointer = address_of(memory.memory);
    const auto refuse = [&](std::string_view what) {
        throw UsageError(fmt::format("adopt was given {}, which is {}", memory.memory, what));
    };
    if (pointer == 0) refuse("a null pointer");
    const PointerFacts facts(pointer);
    if (facts.is_managed != 0) refuse("managed memory: take device memory from cudaMalloc");
    if (facts.type != CU_MEMORYTYPE_DEVICE) refuse("a host pointer: adopt host memory with TaskManager::adopt");
    if (facts.card != context_.card())
        refuse(fmt::format("memory of CUDA device {}, but the stream is on device {}", facts.card, context_.card()));
    if (facts.context != nullptr && facts.context != context_.get())
        refuse("memory of another CUDA context than the card's primary one, in which Ceria works");
    if (const std::uint64_t room = facts.start + facts.bytes - pointer; bytes > room)
        refuse(fmt::format("{} bytes from the end of its allocation, too few for {}", room, bytes));

    // Ceria takes an arena's start to be aligned for anything.
    const std::uint64_t offset = pointer % widest_alignment;
    arenas_.attach(arena, pointer - offset);
    return {{arena, offset}, {0, pointer, bytes}, nullptr};
}

DeviceSpot CudaInterop::locate(DeviceAddress address) const {
    return {pointer_to(arenas_.pointer(address))};
}

void CudaInterop::follow(const ProgramQueue& queue) {
    const Context::Scope scope(context_);
    CudaQueues::Fence fence = make_event(context_);
    if (queue.stands_for_all) {
        const std::lock_guard lock(queues_.capture_mutex());
#if CUDA_VERSION >= 13000
        CERIA_CU(cuCtxRecordEvent, context_.get(), fence.get());
#else
        return check(cu().cuCtxSynchronize(), "cuCtxSynchronize");
#endif
    } else {
        refuse_capture(stream_of(queue));
        CERIA_CU(cuEventRecord, fence.get(), stream_of(queue));
    }
    queues_.fences().add(std::move(fence),
                         [](const CudaQueues::Fence& old) { return cu().cuEventQuery(old.get()) == CUDA_SUCCESS; });
}

void CudaInterop::lead(const ProgramQueue& queue) {
    const Context::Scope scope(context_);
    const Owned<CUevent> event = make_event(context_);
    const std::lock_guard lock(queues_.capture_mutex());
    CERIA_CU(cuEventRecord, event.get(), queues_.stream(Queue::run));
    CERIA_CU(cuStreamWaitEvent, stream_of(queue), event.get(), 0);
}

/// A failure has spoilt the context, which the next command finds out.
void CudaInterop::await_program() {
    for (const CudaQueues::Fence& fence : queues_.fences().open()) cu().cuEventSynchronize(fence.get());
}

} // namespace ceria::detail
