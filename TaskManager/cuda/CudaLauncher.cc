#include "cuda/CudaLauncher.h"

#include "cuda/CudaImage.h"
#include "cuda/CudaKernel.h"

#include <ceria/Error.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <unordered_set>

namespace ceria::detail {

namespace {

/// The alignment of the widest type, so that a kernel has room to align each part of its shared memory.
constexpr std::uint64_t shared_alignment = 16;

/// Adds an edge across which a kernel waits for itself. Not every driver for CUDA 12 has those.
void let_overlap(CUgraph graph, CUgraphNode earlier, CUgraphNode later) {
#if CUDA_VERSION >= 13000
    CUgraphEdgeData edge{};
    edge.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC;
    edge.type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
    CERIA_CU(cuGraphAddDependencies, graph, &earlier, &later, &edge, 1);
#else
    CERIA_CU(cuGraphAddDependencies, graph, &earlier, &later, 1);
#endif
}

/// The texture or surface object for one of a launch's parameters.
CUtexObject object_for(const Launch& launch, std::size_t index) {
    const std::vector<KernelParameter>& parameters = launch.kernel->signature.parameters;
    auto& image = static_cast<CudaImage&>(*launch.images[index]);
    if (parameters[index].is_surface) return image.surface();
    const std::optional<std::size_t> sampler = sampler_for(parameters, index);
    return image.texture(sampler ? launch.operands[*sampler].sampler : ImageSampler());
}

/// Those are set up anew for each launch, which a CUDA graph would not do.
bool needs_attachments(const CommandGraph& graph) {
    return std::ranges::any_of(graph.commands, [](const Command& command) {
        return command.invocation() != nullptr && command.invocation()->kernel->signature.has_attachments;
    });
}

} // namespace

CudaLauncher::~CudaLauncher() {
    if (!context_->is_open()) return;
    const Context::Scope scope(*context_);
    kept_ = {};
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
        } else if (parameters[i].space == AddressSpace::image) {
            arguments_.push_back(&(pointers_[i] = object_for(launch, i)));
        } else if (parameters[i].space == AddressSpace::value) {
            arguments_.push_back(const_cast<std::byte*>(in_row));
        }
    }
    if (is_fused) arguments_.push_back(&(pointers_.back() = pointer(launch.table)));

    CUDA_KERNEL_NODE_PARAMS node{};
    node.func = launch.form == Form::flat ? kernel.flat : is_fused ? kernel.layered : kernel.lone;
    node.gridDimX = grid[0];
    node.gridDimY = grid[1];
    node.gridDimZ = is_fused && launch.form != Form::flat ? launch.tasks : grid[2];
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
    const bool has_attachments = launch.kernel->signature.has_attachments;
    timed(launch.queue, [&] {
        if (has_attachments) symbols_.set(launch);
        result = cu().cuLaunchKernel(node->func, node->gridDimX, node->gridDimY, node->gridDimZ, node->blockDimX,
                                     node->blockDimY, node->blockDimZ, node->sharedMemBytes, stream(launch.queue),
                                     node->kernelParams, nullptr);
        if (has_attachments) symbols_.reset(launch, result == CUDA_SUCCESS);
    });
    if (result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES) return false;
    check(result, "cuLaunchKernel");
    queues_.issue(launch.queue, ticket);
    return true;
}

void CudaLauncher::launch_merged(const MergedLaunch& launch, Device::TicketOut ticket) {
    const Context::Scope scope(*context_);
    pointers_.assign(1, pointer({launch.table_arena, 0}));
    for (const std::uint32_t arena : launch.bases) pointers_.push_back(pointer({arena, 0}));
    arguments_.clear();
    for (CUdeviceptr& one : pointers_) arguments_.push_back(&one);
    merged::Options options = launch.options;
    arguments_.push_back(&options);
    timed(launch.queue, [&] {
        CERIA_CU(cuLaunchKernel, static_cast<const CudaMergedModule*>(launch.module)->entry, launch.groups, 1, 1,
                 launch.threads, 1, 1, launch.shared_bytes, stream(launch.queue), arguments_.data(), nullptr);
    });
    queues_.issue(launch.queue, ticket);
}

/// Builds the graph node by node. Capturing the stream would fail if another thread synchronised the context meanwhile.
Owned<CUgraphExec> CudaLauncher::instantiate(const CommandGraph& kept) {
    CUgraph made = nullptr;
    CERIA_CU(cuGraphCreate, &made, 0);
    const Owned<CUgraph> graph(made, {&*context_, cu().cuGraphDestroy});
    std::vector<CUgraphNode> last_of(kept.commands.size());
    std::vector<CUgraphNode> before;
    std::unordered_set<CUgraphNode> kernels;
    std::optional<CommandIndex> last_in_turn;
    for (const CommandIndex index : kept.order) {
        before.clear();
        for (const CommandIndex earlier : kept[index].after) before.push_back(last_of[earlier]);
        const auto* const launch = std::get_if<command::Launch>(&kept[index].work);
        if (launch != nullptr && launch->must_take_turns()) {
            if (last_in_turn) before.push_back(last_of[*last_in_turn]);
            last_in_turn = index;
        }
        std::ranges::sort(before);
        before.erase(std::unique(before.begin(), before.end()), before.end());
        CUgraphNode& last = last_of[index];
        if (launch == nullptr && before.size() == 1) last = before.front();
        if (launch == nullptr && before.size() != 1)
            CERIA_CU(cuGraphAddEmptyNode, &last, made, before.data(), before.size());
        for (std::uint32_t i = 0; launch != nullptr && i < launch->launches(); ++i) {
            // They have all been launched once.
            const Launch one = launch->at(i);
            CUDA_KERNEL_NODE_PARAMS node = describe(one).value();
            if (launch->is_early && one.tasks == 1) node.func = static_cast<const CudaKernel*>(one.kernel)->early;
            const bool overlaps = launch->is_early && before.size() == 1 && kernels.contains(before.front());
            const std::size_t edges = overlaps ? 0 : before.size();
            CERIA_CU(cuGraphAddKernelNode, &last, made, edges == 0 ? nullptr : before.data(), edges, &node);
            if (overlaps) let_overlap(made, before.front(), last);
            kernels.insert(last);
            before.assign(1, last);
        }
    }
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
    if (!executable && needs_attachments(*replay.graph)) return false;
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
    const CudaStream worker{stream(launch.queue), context_->card(), &kept_[index_of(launch.queue)]};
    const std::vector<NativeArgument> arguments = native_arguments(
        launch, [&](const Operand& range) { return static_cast<void*>(pointer_to(pointer(range.address))); });
    std::exception_ptr thrown;
    timed(launch.queue, [&] { thrown = call_native(launch, &worker, arguments); });
    return thrown;
}

} // namespace ceria::detail
