#include "cuda/CudaLauncher.h"

#include "cuda/CudaImage.h"
#include "cuda/CudaKernel.h"

#include <ceria/Error.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>

namespace ceria::detail {

namespace {

/// The alignment of the widest type, so that a kernel has room to align each part of its shared memory.
constexpr std::uint64_t shared_alignment = 16;

/// The texture or surface object for one of a launch's parameters.
CUtexObject object_for(const Launch& launch, std::size_t index) {
    const std::vector<KernelParameter>& parameters = launch.kernel->signature.parameters;
    auto& image = static_cast<CudaImage&>(*launch.images[index]);
    if (parameters[index].is_surface) return image.surface();
    const std::optional<std::size_t> sampler = sampler_for(parameters, index);
    return image.texture(sampler ? launch.operands[*sampler].sampler : ImageSampler());
}

CUresult launch_on(CUstream stream, const CUDA_KERNEL_NODE_PARAMS& node) {
    return cu().cuLaunchKernel(node.func, node.gridDimX, node.gridDimY, node.gridDimZ, node.blockDimX, node.blockDimY,
                               node.blockDimZ, node.sharedMemBytes, stream, node.kernelParams, nullptr);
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
        result = launch_on(stream(launch.queue), *node);
        if (has_attachments) symbols_.reset(launch, result == CUDA_SUCCESS);
    });
    if (result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES) return false;
    check(result, "cuLaunchKernel");
    queues_.issue(launch.queue, ticket);
    return true;
}

CUDA_KERNEL_NODE_PARAMS CudaLauncher::describe(const MergedLaunch& launch) {
    pointers_.assign(1, pointer({launch.table_arena, 0}));
    for (const std::uint32_t arena : launch.bases) pointers_.push_back(pointer({arena, 0}));
    arguments_.clear();
    for (CUdeviceptr& one : pointers_) arguments_.push_back(&one);
    arguments_.push_back(&(options_ = launch.options));

    CUDA_KERNEL_NODE_PARAMS node{};
    node.func = static_cast<const CudaMergedModule*>(launch.module)->entry;
    node.gridDimX = launch.groups;
    node.blockDimX = launch.threads;
    node.gridDimY = node.gridDimZ = node.blockDimY = node.blockDimZ = 1;
    node.sharedMemBytes = launch.shared_bytes;
    node.kernelParams = arguments_.data();
    return node;
}

void CudaLauncher::launch_merged(const MergedLaunch& launch, Device::TicketOut ticket) {
    const Context::Scope scope(*context_);
    const CUDA_KERNEL_NODE_PARAMS node = describe(launch);
    timed(launch.queue, [&] { check(launch_on(stream(launch.queue), node), "cuLaunchKernel"); });
    queues_.issue(launch.queue, ticket);
}

std::exception_ptr CudaLauncher::call(const Launch& launch) {
    const Context::Scope scope(*context_);
    const CudaStream worker{stream(launch.queue), context_->card(), &kept_[index_of(launch.queue)]};
    std::exception_ptr thrown;
    timed(launch.queue, [&] { thrown = call_on(worker, launch); });
    return thrown;
}

std::exception_ptr CudaLauncher::call_on(const CudaStream& worker, const Launch& launch) const {
    const std::vector<NativeArgument> arguments = native_arguments(
        launch, [&](const Operand& range) { return static_cast<void*>(pointer_to(pointer(range.address))); });
    return call_native(launch, &worker, arguments);
}

} // namespace ceria::detail
