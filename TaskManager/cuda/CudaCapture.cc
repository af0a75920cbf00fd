#include "cuda/CudaCapture.h"

#include <ceria/Error.h>

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

namespace ceria::detail {

namespace {

bool is_on_card(CUmemorytype type, CUdeviceptr pointer) {
    if (type != CU_MEMORYTYPE_UNIFIED) return type != CU_MEMORYTYPE_HOST;
    CUpointer_attribute asked = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    unsigned found = 0;
    void* answer = &found;
    CERIA_CU(cuPointerGetAttributes, 1, &asked, &answer, pointer);
    return found == CU_MEMORYTYPE_DEVICE;
}

/// Host memory that a copy names may have been the function's own, and be gone. The other kinds of node either involve
/// the host too, or cannot be part of another graph.
bool may_be_repeated(CUgraphNode node) {
    CUgraphNodeType type{};
    CERIA_CU(cuGraphNodeGetType, node, &type);
    if (type != CU_GRAPH_NODE_TYPE_MEMCPY)
        return type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMSET ||
               type == CU_GRAPH_NODE_TYPE_EMPTY;
    CUDA_MEMCPY3D copy{};
    CERIA_CU(cuGraphMemcpyNodeGetParams, node, &copy);
    return is_on_card(copy.srcMemoryType, copy.srcDevice) && is_on_card(copy.dstMemoryType, copy.dstDevice);
}

std::vector<CUgraphNode> nodes_of(CUgraph graph) {
    std::size_t count = 0;
    CERIA_CU(cuGraphGetNodes, graph, nullptr, &count);
    std::vector<CUgraphNode> nodes(count);
    if (count != 0) CERIA_CU(cuGraphGetNodes, graph, nodes.data(), &count);
    return nodes;
}

/// While it lives, what is enqueued on a stream goes to a graph and does not run.
class Capture {
public:
    Capture(const Context& context, CUstream stream) : context_(context), stream_(stream) {
        // The stricter modes would make calls such as `cudaMalloc` fail, some of them on the program's threads too.
        CERIA_CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    }
    Capture(const Capture&) = delete;
    Capture& operator=(const Capture&) = delete;
    ~Capture() {
        if (stream_ != nullptr) finish();
    }

    /// Null if some call has spoilt it.
    Owned<CUgraph> finish() {
        CUgraph made = nullptr;
        const CUresult result = cu().cuStreamEndCapture(std::exchange(stream_, nullptr), &made);
        return {result == CUDA_SUCCESS ? made : nullptr, {&context_, cu().cuGraphDestroy}};
    }

private:
    const Context& context_;
    CUstream stream_;
};

} // namespace

CudaCapture::~CudaCapture() {
    if (!context_.is_open()) return;
    const Context::Scope scope(context_);
    for (Twin& twin : twins_) twin.kept.clear();
}

CudaStream CudaCapture::twin_of(Queue queue) {
    Twin& twin = twins_[index_of(queue)];
    if (!twin.stream) twin.stream = make_stream(context_);
    return {twin.stream.get(), context_.card(), &twin.kept, true};
}

void CudaCapture::hold(CUstream later, CUstream earlier) {
    if (!event_) event_ = make_event(context_);
    CERIA_CU(cuEventRecord, event_.get(), earlier);
    CERIA_CU(cuStreamWaitEvent, later, event_.get(), 0);
}

std::exception_ptr CudaCapture::call(const Launch& launch, Queue routed) {
    const Context::Scope scope(context_);
    const CudaStream twin = twin_of(routed);
    std::exception_ptr thrown;
    queues_.timed(launch.queue, [&] {
        hold(twin.stream, queues_.stream(launch.queue));
        thrown = launcher_.call_on(twin, launch);
        hold(queues_.stream(launch.queue), twin.stream);
    });
    return thrown;
}

Owned<CUgraph> CudaCapture::capture(const Launch& launch) {
    const CudaStream twin = twin_of(launch.queue);
    const std::lock_guard lock(queues_.capture_mutex());
    Capture wanted(context_, twin.stream);
    // A function may use a handle that an earlier call has bound to the run queue. Its work must not run now.
    Capture strays(context_, queues_.stream(Queue::run));
    const std::exception_ptr thrown = launcher_.call_on(twin, launch);
    const Owned<CUgraph> stray = strays.finish();
    Owned<CUgraph> graph = wanted.finish();
    if (thrown || !graph || !stray || !nodes_of(stray.get()).empty() ||
        !std::ranges::all_of(nodes_of(graph.get()), may_be_repeated))
        throw DeviceError("the native function cannot be captured");
    return graph;
}

} // namespace ceria::detail
