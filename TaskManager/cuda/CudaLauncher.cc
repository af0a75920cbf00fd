#include "cuda/CudaLauncher.h"

#include "cuda/CudaKernel.h"

#include <ceria/Error.h>

#include <array>
#include <climits>
#include <cstring>

namespace ceria::detail {

namespace {

/// The alignment of the widest type, so that a kernel has room to align each part of its shared memory.
constexpr std::uint64_t shared_alignment = 16;

} // namespace

CudaLauncher::~CudaLauncher() {
    if (!context_->is_open()) return;
    const Context::Scope scope(*context_);
    kept_.clear();
}

std::optional<CUDA_KERNEL_NODE_PARAMS> CudaLauncher::describe(const Launch& launch) {
    const auto& kernel = static_cast<const CudaKernel&>(*launch.kernel);
    const LaunchShape& shape = launch.shape;
    const bool is_fused = launch.tasks > 1;
    // A lone task runs the kernel as it was written. Its shape is still checked against the fused form, since later
    // tasks of that shape are fused once this launch has succeeded.
    if (launch.form == Form::rewritten && shape.group_size() > kernel.signature.max_rewritten_group_size)
        return std::nullopt;
    std::array<unsigned, 3> grid{};
    for (std::size_t d = 0; d < grid.size(); ++d) {
        if (shape.global[d] / shape.local[d] > INT_MAX) return std::nullopt;
        grid[d] = static_cast<unsigned>(shape.global[d] / shape.local[d]);
    }

    const std::vector<KernelParameter>& parameters = kernel.signature.parameters;
    pointers_.resize(parameters.size() + 1);
    arguments_.clear();
    std::uint64_t shared_bytes = 0;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
        const std::byte* const in_row = launch.row + parameters[i].row_offset;
        if (parameters[i].space == AddressSpace::local) {
            shared_bytes = round_up(shared_bytes, shared_alignment) + launch.operands[i].bytes;
        } else if (parameters[i].is_buffer()) {
            std::uint64_t offset = 0;
            if (!is_fused) std::memcpy(&offset, in_row, sizeof offset);
            arguments_.push_back(&(pointers_[i] = pointer({launch.operands[i].address.arena(), offset})));
        } else {
            arguments_.push_back(const_cast<std::byte*>(in_row));
        }
    }
    if (is_fused) arguments_.push_back(&(pointers_.back() = pointer(launch.table)));

    CUDA_KERNEL_NODE_PARAMS node{};
    node.func = is_fused ? kernel.fused : kernel.lone;
    node.gridDimX = grid[0];
    node.gridDimY = grid[1];
    node.gridDimZ = is_fused ? launch.tasks : grid[2];
    node.blockDimX = shape.local[0];
    node.blockDimY = shape.local[1];
    node.blockDimZ = shape.local[2];
    node.sharedMemBytes = static_cast<unsigned>(shared_bytes);
    node.kernelParams = arguments_.data();
    return node;
}

bool CudaLauncher::launch(const Launch& launch, Device::TicketOut ticket) {
    const Context::Scope scope(*context_);
    const std::optional<CUDA_KERNEL_NODE_PARAMS> node = describe(launch);
    if (!node) return false;
    CUresult result = CUDA_SUCCESS;
    timed(Queue::run, [&] {
        result = cu().cuLaunchKernel(node->func, node->gridDimX, node->gridDimY, node->gridDimZ, node->blockDimX,
                                     node->blockDimY, node->blockDimZ, node->sharedMemBytes, stream(Queue::run),
                                     node->kernelParams, nullptr);
    });
    if (result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES) return false;
    check(result, "cuLaunchKernel");
    queues_.issue(Queue::run, ticket);
    return true;
}

/// Builds the graph node by node. Capturing the stream would fail if another thread synchronised the context meanwhile.
Owned<CUgraphExec> CudaLauncher::instantiate(const CommandGraph& kept) {
    CUgraph made = nullptr;
    CERIA_CU(cuGraphCreate, &made, 0);
    const Owned<CUgraph> graph(made, {&*context_, cu().cuGraphDestroy});
    CUgraphNode last = nullptr;
    kept.for_each_launch([&](const Launch& launch) {
        // They have all been launched once.
        const CUDA_KERNEL_NODE_PARAMS node = describe(launch).value();
        CUgraphNode before = last;
        CERIA_CU(cuGraphAddKernelNode, &last, made, before == nullptr ? nullptr : &before, before == nullptr ? 0 : 1,
                 &node);
    });
    CUgraphExec executable = nullptr;
    CERIA_CU(cuGraphInstantiateWithFlags, &executable, made, 0);
    return {executable, {&*context_, cu().cuGraphExecDestroy}};
}

/// A CUDA graph takes longer to make than its launches do, so a replay gets one only when it comes again.
bool CudaLauncher::replay(const command::Replay& replay) {
    const Context::Scope scope(*context_);
    if (has_freed_arena_.exchange(false)) graphs_.clear();
    const auto known = graphs_.find(replay.graph.get());
    if (known == graphs_.end() || known->second.kept.expired()) {
        std::erase_if(graphs_, [](const auto& entry) { return entry.second.kept.expired(); });
        graphs_.emplace(replay.graph.get(), Graph{replay.graph, nullptr});
        return false;
    }
    Owned<CUgraphExec>& executable = known->second.executable;
    try {
        if (!executable) executable = instantiate(*replay.graph);
    } catch (const OutOfMemory&) {
        return false;
    }
    timed(Queue::run, [&] { CERIA_CU(cuGraphLaunch, executable.get(), stream(Queue::run)); });
    return true;
}

std::exception_ptr CudaLauncher::call(const Launch& launch) {
    const Context::Scope scope(*context_);
    const CudaStream worker{stream(Queue::run), context_->card(), &kept_};
    const std::vector<NativeArgument> arguments = native_arguments(
        launch, [&](const Operand& range) { return static_cast<void*>(pointer_to(pointer(range.address))); });
    std::exception_ptr thrown;
    timed(Queue::run, [&] { thrown = call_native(launch, &worker, arguments); });
    return thrown;
}

} // namespace ceria::detail
