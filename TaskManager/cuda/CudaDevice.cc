#include "cuda/CudaDevice.h"

#include "cuda/CudaBackend.h"
#include "cuda/CudaKernel.h"
#include "memory/Arenas.h"
#include "program/DiskCache.h"

#include <ceria/Error.h>

#include <algorithm>
#include <bit>
#include <utility>

namespace ceria::detail {

/// It gives its event back for reuse, so only the scheduler's thread may have one.
class CudaDevice::Event final : public Ticket {
public:
    Event(CudaDevice& device, Queue queue) : Ticket(Api::cuda), device_(device) {
        if (device.spare_events_.empty()) {
            CUevent made = nullptr;
            CERIA_CU(cuEventCreate, &made, CU_EVENT_DISABLE_TIMING);
            event_ = {made, {&*device.context_, cu().cuEventDestroy}};
        } else {
            event_ = std::move(device.spare_events_.back());
            device.spare_events_.pop_back();
        }
        CERIA_CU(cuEventRecord, get(), device.stream(queue));
    }
    Event(const Event&) = delete;
    Event& operator=(const Event&) = delete;
    ~Event() override { device_.spare_events_.push_back(std::move(event_)); }

    [[nodiscard]] CUevent get() const { return event_.get(); }

    bool has_ended() override {
        if (result_ == CUDA_ERROR_NOT_READY) result_ = cu().cuEventQuery(get());
        return result_ != CUDA_ERROR_NOT_READY;
    }
    /// Even after a query, since only this flushes the kernels' `printf`.
    void wait() override {
        if (!std::exchange(has_waited_, true)) result_ = cu().cuEventSynchronize(get());
        check(result_, "a kernel or a copy");
    }

private:
    CudaDevice& device_;
    Owned<CUevent> event_;
    CUresult result_ = CUDA_ERROR_NOT_READY;
    bool has_waited_ = false;
};

/// Host memory that the driver has pinned: its own, or the program's.
class CudaDevice::Pin final : public PinnedBlock {
public:
    Pin(CudaDevice& device, void* memory, CUresult (*release)(void*))
        : device_(device), memory_(memory, {&*device.context_, release}) {}
    Pin(const Pin&) = delete;
    Pin& operator=(const Pin&) = delete;
    ~Pin() override {
        const std::lock_guard lock(device_.host_copies_);
        device_.drain();
        memory_ = nullptr;
    }

    [[nodiscard]] std::byte* data() const override { return static_cast<std::byte*>(memory_.get()); }

private:
    CudaDevice& device_;
    Owned<void*> memory_;
};

CudaDevice::CudaDevice(CUdevice card, std::filesystem::path cache_dir) : card_(card), cache_dir_(std::move(cache_dir)) {
    std::array<char, 256> name{};
    std::size_t memory = 0;
    CERIA_CU(cuDeviceGetName, name.data(), name.size() - 1, card);
    CERIA_CU(cuDeviceTotalMem, &memory, card);
    info_ = {name.data(), "NVIDIA CUDA", DeviceInfo::Kind::gpu, memory, std::string(name_of(Api::cuda))};
}

CudaDevice::~CudaDevice() {
    if (!context_) return;
    const Context::Scope scope(*context_);
    kept_.clear();
    arenas_.clear();
}

int CudaDevice::attribute(CUdevice_attribute attribute) const {
    int value = 0;
    CERIA_CU(cuDeviceGetAttribute, &value, attribute, card_);
    return value;
}

int CudaDevice::architecture() const {
    return 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
           attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

CardId CudaDevice::uuid() const {
    CUuuid id{};
    CERIA_CU(cuDeviceGetUuid, &id, card_);
    return std::bit_cast<CardId>(id);
}

bool CudaDevice::can_export() const {
    return attribute(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED) != 0;
}

DeviceLimits CudaDevice::open(Api /*api*/) {
    // After a call that threw, the context and some streams may be there already.
    if (!context_) context_.emplace(card_);
    const Context::Scope scope(*context_);
    for (Owned<CUstream>& stream : streams_) {
        if (stream) continue;
        CUstream made = nullptr;
        CERIA_CU(cuStreamCreate, &made, CU_STREAM_NON_BLOCKING);
        stream = {made, {&*context_, cu().cuStreamDestroy}};
    }
    const auto limit = [&](CUdevice_attribute which) { return static_cast<std::size_t>(attribute(which)); };
    shared_memory_ = limit(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    return {.memory = info_.memory,
            .max_allocation = info_.memory,
            .local_memory = shared_memory_,
            .max_group_size = limit(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
            .max_local = {limit(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X), limit(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y),
                          limit(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)}};
}

Program CudaDevice::build(const KernelSource& source) {
    if (cache_dir_.empty() || !source.is_complete)
        return load_program(*context_, compile_cuda(source, architecture()), shared_memory_);

    // A binary runs on any driver of its toolkit's major version.
    const std::string key = program_key(source, {"NVRTC", toolkit().version, std::to_string(architecture())});
    const DiskCache cache(cache_dir_);
    const std::optional<std::string> bytes = cache.load(key);
    std::optional<StoredProgram> stored = bytes ? decode_program(*bytes) : std::nullopt;
    const bool from_cache = stored.has_value();
    if (!from_cache) cache.store(key, encode(stored.emplace(compile_cuda(source, architecture()))));
    Program program = load_program(*context_, std::move(*stored), shared_memory_);
    program.from_cache = from_cache;
    return program;
}

std::unique_ptr<PinnedBlock> CudaDevice::allocate_pinned(std::size_t bytes) {
    const Context::Scope scope(*context_);
    void* memory = nullptr;
    CERIA_CU(cuMemHostAlloc, &memory, bytes, CU_MEMHOSTALLOC_PORTABLE);
    return std::make_unique<Pin>(*this, memory, cu().cuMemFreeHost);
}

/// The driver refuses pages that are read-only, or that the program has pinned itself.
std::unique_ptr<PinnedBlock> CudaDevice::pin_in_place(std::byte* host, std::size_t bytes) {
    const Context::Scope scope(*context_);
    if (cu().cuMemHostRegister(host, bytes, CU_MEMHOSTREGISTER_PORTABLE) != CUDA_SUCCESS) return nullptr;
    return std::make_unique<Pin>(*this, host, cu().cuMemHostUnregister);
}

void CudaDevice::resize_arena(std::uint32_t arena, std::uint64_t bytes) {
    const Context::Scope scope(*context_);
    if (std::exchange(arenas_[arena], nullptr) && arena >= Arenas::first_arena) has_freed_arena_ = true;
    if (bytes == 0) return;
    auto memory = std::make_unique<CudaMemory>(card_, bytes, can_export());
    // The driver must be left room for kernels and their stacks, since it cannot fail softly on those.
    if (arena > Arenas::first_arena) const CudaMemory spare(card_, std::min(info_.memory / 32, 256 * MiB), false);
    arenas_[arena] = std::move(memory);
}

void CudaDevice::replace_arena(std::uint32_t arena, std::uint64_t bytes) {
    const Context::Scope scope(*context_);
    arenas_[arena] = std::make_unique<CudaMemory>(card_, bytes, true);
}

void CudaDevice::issue(Queue queue, TicketOut ticket) {
    if (ticket != nullptr) *ticket = std::make_shared<Event>(*this, queue);
}

void CudaDevice::hold(Queue queue, const std::shared_ptr<Ticket>& until) {
    const Context::Scope scope(*context_);
    CERIA_CU(cuStreamWaitEvent, stream(queue), static_cast<const Event&>(*until).get(), 0);
}

std::shared_ptr<Ticket> CudaDevice::mark() {
    const Context::Scope scope(*context_);
    return std::make_shared<Event>(*this, Queue::run);
}

void CudaDevice::drain() noexcept {
    const Context::Scope scope(*context_);
    for (const Owned<CUstream>& stream : streams_) cu().cuStreamSynchronize(stream.get());
}

} // namespace ceria::detail
