#include "cuda/CudaDevice.h"

#include "cuda/CudaBackend.h"
#include "cuda/CudaImage.h"
#include "cuda/CudaKernel.h"
#include "cuda/Nvrtc.h"
#include "program/DiskCache.h"
#include "ptx/MergedEntry.h"

#include <ceria/Error.h>

#include <array>
#include <bit>
#include <utility>

namespace ceria::detail {

CudaDevice::CudaDevice(CUdevice card, std::filesystem::path cache_dir)
    : cache_dir_(std::move(cache_dir)), context_(card) {
    std::array<char, 256> name{};
    std::size_t memory = 0;
    CERIA_CU(cuDeviceGetName, name.data(), name.size() - 1, card);
    CERIA_CU(cuDeviceTotalMem, &memory, card);
    info_ = {name.data(), "NVIDIA CUDA", DeviceInfo::Kind::gpu, memory, std::string(name_of(Api::cuda))};
}

int CudaDevice::attribute(CUdevice_attribute attribute) const {
    int value = 0;
    CERIA_CU(cuDeviceGetAttribute, &value, attribute, context_.card());
    return value;
}

int CudaDevice::architecture() const {
    return 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
           attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

CardId CudaDevice::uuid() const {
    CUuuid id{};
    CERIA_CU(cuDeviceGetUuid, &id, context_.card());
    return std::bit_cast<CardId>(id);
}

bool CudaDevice::can_export() const {
    return attribute(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED) != 0;
}

DeviceLimits CudaDevice::open(Api /*api*/) {
    context_.open();
    queues_.open();
    const auto limit = [&](CUdevice_attribute which) { return static_cast<std::size_t>(attribute(which)); };
    shared_memory_ = limit(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    const auto units = static_cast<std::uint32_t>(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
    return {.memory = info_.memory,
            .max_allocation = info_.memory,
            .local_memory = shared_memory_,
            .max_group_size = limit(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
            .max_local = {limit(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X), limit(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y),
                          limit(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)},
            .compute_units = units,
            .groups_at_once = groups_a_compute_unit * units,
            .long_group_bytes = long_bytes_of_a_gpus_group,
            .merges = true,
            .repeats = cu().has_loops,
            .images = cuda_image_limits(limit)};
}

std::pair<StoredProgram, bool> CudaDevice::cached(const KernelSource& source,
                                                  const std::function<StoredProgram()>& make) const {
    if (cache_dir_.empty() || !source.is_complete) return {make(), false};
    // A binary runs on any driver of its toolkit's major version.
    const std::string key = program_key(source, {"NVRTC", toolkit().version, std::to_string(architecture())});
    const DiskCache cache(cache_dir_);
    const std::optional<std::string> bytes = cache.load(key);
    if (std::optional<StoredProgram> stored = bytes ? decode_program(*bytes) : std::nullopt)
        return {std::move(*stored), true};
    StoredProgram made = make();
    cache.store(key, encode(made));
    return {std::move(made), false};
}

Program CudaDevice::build(const KernelSource& source) {
    auto [stored, from_cache] = cached(source, [&] { return compile_cuda(source, architecture()); });
    Program program = load_program(context_, std::move(stored), shared_memory_);
    program.from_cache = from_cache;
    return program;
}

std::unique_ptr<MergedModule> CudaDevice::merge(Api api, std::span<const MergePart* const> parts) {
    const KernelSource source{"the merged kernels", merged_ptx(parts, api), {}, {}, true, api};
    return load_merged(context_, cached(source, [&] {
                                     return StoredProgram{assemble(source, source.text), {}, {}, {}};
                                 }).first);
}

void CudaDevice::resize_arena(std::uint32_t arena, std::uint64_t bytes) {
    // Unmapping waits for nothing, and the program's streams may still be using what was lent to them.
    if (bytes == 0) interop_.await_program();
    arenas_.resize(arena, bytes, info_.memory, bytes != 0 && can_export());
}

std::shared_ptr<Image> CudaDevice::make_image(Api /*api*/, const ImageShape& shape) {
    const Context::Scope scope(context_);
    return std::make_shared<CudaImage>(context_, shape);
}

void CudaDevice::load_image(Image& image, const Operand& from) {
    const Context::Scope scope(context_);
    queues_.timed(Queue::run, [&] {
        static_cast<CudaImage&>(image).load(arenas_.pointer(from.address), queues_.stream(Queue::run));
    });
}

void CudaDevice::store_image(Image& image, const Operand& to) {
    const Context::Scope scope(context_);
    queues_.timed(Queue::run, [&] {
        static_cast<CudaImage&>(image).store(arenas_.pointer(to.address), queues_.stream(Queue::run));
    });
}

bool CudaDevice::befriend(std::size_t index, Device& other) {
    const auto* const peer = dynamic_cast<const CudaDevice*>(&other);
    return peer != nullptr && copier_.befriend(index, peer->copier_);
}

} // namespace ceria::detail
