#include "opencl/OpenClDevice.h"

#include "memory/Arenas.h"
#include "memory/HostMemory.h"
#include "opencl/ProgramBuilder.h"
#include "support/Bytes.h"

#include <ceria/opencl.h>

#include <algorithm>
#include <utility>

namespace ceria::detail {

namespace {

class OpenClPinnedBlock final : public PinnedBlock {
public:
    OpenClPinnedBlock(cl::CommandQueue queue, cl::Buffer buffer, std::size_t bytes)
        : queue_(std::move(queue)), buffer_(std::move(buffer)) {
        cl_int status = CL_SUCCESS;
        data_ =
            queue_.enqueueMapBuffer(buffer_, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, nullptr, nullptr, &status);
        check(status, "clEnqueueMapBuffer");
    }
    OpenClPinnedBlock(const OpenClPinnedBlock&) = delete;
    OpenClPinnedBlock& operator=(const OpenClPinnedBlock&) = delete;
    ~OpenClPinnedBlock() override {
        queue_.enqueueUnmapMemObject(buffer_, data_);
        queue_.finish();
    }

    [[nodiscard]] std::byte* data() const override { return static_cast<std::byte*>(data_); }

private:
    cl::CommandQueue queue_;
    cl::Buffer buffer_;
    void* data_ = nullptr;
};

DeviceInfo::Kind kind_of(cl_device_type type) {
    if ((type & CL_DEVICE_TYPE_GPU) != 0) return DeviceInfo::Kind::gpu;
    return (type & CL_DEVICE_TYPE_CPU) != 0 ? DeviceInfo::Kind::cpu : DeviceInfo::Kind::other;
}

} // namespace

OpenClDevice::OpenClDevice(const cl::Platform& platform, cl::Device device, Options options)
    : device_(std::move(device)),
      options_(std::move(options)), info_{device_.getInfo<CL_DEVICE_NAME>(),
                                          platform.getInfo<CL_PLATFORM_NAME>(),
                                          kind_of(device_.getInfo<CL_DEVICE_TYPE>()),
                                          device_.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>(),
                                          std::string(OpenClQueue::backend),
                                          is_in_host_memory(device_) ? usable_host_memory() : 0},
      quirks_(quirks_of(device_)) {}

DeviceLimits OpenClDevice::open(Api /*api*/) {
    const SignalGuard signals;
    cl_int status = CL_SUCCESS;
    // After a call that threw, the context and some queues may be there already.
    if (context_() == nullptr) context_ = cl::Context(device_, nullptr, nullptr, nullptr, &status);
    check(status, "clCreateContext");
    for (cl::CommandQueue* queue : {&mapping_queue_, &queues_[0].queue, &queues_[1].queue, &queues_[2].queue}) {
        if ((*queue)() != nullptr) continue;
        *queue = cl::CommandQueue(context_, device_, options_.profiles ? CL_QUEUE_PROFILING_ENABLE : 0, &status);
        check(status, "clCreateCommandQueue");
    }

    if (quirks_.mixes_up_devices && !pocl_instance_) pocl_instance_.emplace();
    if (quirks_.waits_at_exit) ExitShortcut::prepare();

    DeviceLimits limits;
    limits.memory = info_.memory;
    limits.host_memory = info_.host_memory;
    limits.max_allocation = device_.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>();
    limits.max_constant = device_.getInfo<CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE>();
    limits.local_memory = device_.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>();
    limits.max_group_size = largest_group(device_);
    std::vector<std::size_t> max_local = device_.getInfo<CL_DEVICE_MAX_WORK_ITEM_SIZES>();
    max_local.resize(limits.max_local.size(), 1);
    std::copy(max_local.begin(), max_local.end(), limits.max_local.begin());
    limits.buffer_alignment = std::max(1U, device_.getInfo<CL_DEVICE_MEM_BASE_ADDR_ALIGN>() / 8);
    limits.waits_asleep = info_.kind == DeviceInfo::Kind::cpu;
    limits.works_in_place = options_.zero_copy && info_.kind == DeviceInfo::Kind::cpu && shares_host_memory();
    if (!limits.works_in_place) bounce_ = make_resident_buffer(bounce_bytes);
    return limits;
}

/// Even for a range that is only read. Intel's CPU runtime 2026.2 copies a large, misaligned `CL_MEM_READ_ONLY` one at
/// once, before the earlier kernels have written it.
cl::Buffer OpenClDevice::wrap_host_memory(void* host, std::size_t bytes) const {
    return make_buffer(CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, bytes, host);
}

/// A driver may keep a copy of a `CL_MEM_USE_HOST_PTR` buffer. One that does not, even at an odd address, shows a
/// write in host memory with no map.
bool OpenClDevice::shares_host_memory() const {
    alignas(2) std::array<cl_uchar, 2> host{};
    const cl::Buffer buffer = wrap_host_memory(&host[1], 1);
    check(mapping_queue_.enqueueFillBuffer(buffer, cl_uchar{1}, 0, 1), "clEnqueueFillBuffer");
    check(mapping_queue_.finish(), "clFinish");
    return host[1] == 1;
}

Program OpenClDevice::build(const KernelSource& source) {
    const SignalGuard signals;
    KernelSource own = source;
    if (pocl_instance_ && pocl_instance_->number() != 0)
        own.options += " -DCERIA__INSTANCE=" + std::to_string(pocl_instance_->number());
    BuiltProgram built = build_program(context_, device_, own, options_.cache_dir);
    Program program;
    program.from_cache = built.from_cache;
    for (Signature& signature : built.kernels) {
        program.kernels.push_back(
            std::make_unique<OpenClKernel>(std::move(signature), built.original, built.rewritten));
    }
    return program;
}

cl::Buffer OpenClDevice::make_buffer(cl_mem_flags flags, std::size_t bytes, void* host) const {
    cl_int status = CL_SUCCESS;
    cl::Buffer buffer(context_, flags, bytes, host, &status);
    check(status, "clCreateBuffer");
    return buffer;
}

cl::Buffer OpenClDevice::make_resident_buffer(std::size_t bytes) const {
    cl::Buffer buffer = make_buffer(CL_MEM_READ_WRITE, bytes);
    cl::Event used;
    check(mapping_queue_.enqueueFillBuffer(buffer, cl_uchar{0}, 0, 1, nullptr, &used), "clEnqueueFillBuffer");
    OpenClTicket(std::move(used)).wait();
    return buffer;
}

std::unique_ptr<PinnedBlock> OpenClDevice::allocate_pinned(std::size_t bytes) {
    return std::make_unique<OpenClPinnedBlock>(mapping_queue_,
                                               make_buffer(CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes), bytes);
}

void OpenClDevice::resize_arena(std::uint32_t arena, std::uint64_t bytes) {
    arenas_[arena] = cl::Buffer();
    is_imported_[arena] = false;
    ++releases_;
    if (bytes == 0) return;
    cl::Buffer buffer = make_resident_buffer(bytes);
    // The driver must be left room for kernels and staging, since it cannot fail softly on those.
    if (arena > Arenas::first_arena && info_.kind != DeviceInfo::Kind::cpu) {
        static_cast<void>(make_resident_buffer(std::min<std::uint64_t>(info_.memory / 32, 256 * MiB)));
    }
    arenas_[arena] = std::move(buffer);
}

cl_mem OpenClDevice::arena(DeviceAddress address) const {
    return address.arena() == 0 ? nullptr : arenas_[address.arena()]();
}

void OpenClDevice::hold(Queue queue, const std::shared_ptr<Ticket>& until) {
    queues_[static_cast<std::size_t>(queue)].holds.push_back(static_cast<const OpenClTicket&>(*until).event());
}

std::shared_ptr<Ticket> OpenClDevice::mark() {
    std::shared_ptr<Ticket> ticket;
    check(enqueue(Queue::run, &ticket, clEnqueueMarkerWithWaitList, Purpose::order), "clEnqueueMarkerWithWaitList");
    return ticket;
}

void OpenClDevice::drain() noexcept {
    for (CommandQueue& queue : queues_) {
        queue.holds.clear();
        queue.queue.finish();
    }
    compiling_ = nullptr;
    release_loans();
}

} // namespace ceria::detail
