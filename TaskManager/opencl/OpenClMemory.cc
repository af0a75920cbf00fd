#include "opencl/OpenClMemory.h"

#include "memory/Arenas.h"
#include "opencl/OpenClTicket.h"
#include "support/Bytes.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

// It is OpenCL 3.0's, so the headers hide it from 1.2, and an old loader lacks it.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::weak]] cl_mem clCreateBufferWithProperties(cl_context, const cl_ulong*, cl_mem_flags, std::size_t,
                                                             void*, cl_int*);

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

} // namespace

void OpenClMemory::open(const cl::Device& device, cl_command_queue_properties properties) {
    if (mapping_queue_() != nullptr) return;
    cl_int status = CL_SUCCESS;
    mapping_queue_ = cl::CommandQueue(context_, device, properties, &status);
    check(status, "clCreateCommandQueue");
}

/// The buffer is writable even for a range that is only read. Intel's CPU runtime 2026.2 copies a large, misaligned
/// `CL_MEM_READ_ONLY` one at once, before the earlier kernels have written it.
cl::Buffer OpenClMemory::wrap_host_memory(void* host, std::size_t bytes) const {
    return make_buffer(CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, bytes, host);
}

/// A driver may keep a copy of a `CL_MEM_USE_HOST_PTR` buffer. One that does not, even at an odd address, shows a
/// write in host memory with no map.
bool OpenClMemory::shares_host_memory() const {
    alignas(2) std::array<cl_uchar, 2> host{};
    const cl::Buffer buffer = wrap_host_memory(&host[1], 1);
    check(mapping_queue_.enqueueFillBuffer(buffer, cl_uchar{1}, 0, 1), "clEnqueueFillBuffer");
    check(mapping_queue_.finish(), "clFinish");
    return host[1] == 1;
}

cl::Buffer OpenClMemory::make_sub_buffer(DeviceAddress address, std::size_t bytes) {
    const cl_buffer_region region{address.offset(), bytes};
    cl_int status = CL_SUCCESS;
    cl::Buffer buffer(clCreateSubBuffer(arena(address), 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status));
    check(status, "clCreateSubBuffer");
    return buffer;
}

cl::Buffer OpenClMemory::make_buffer(cl_mem_flags flags, std::size_t bytes, void* host) const {
    cl_int status = CL_SUCCESS;
    cl::Buffer buffer(context_, flags, bytes, host, &status);
    check(status, "clCreateBuffer");
    return buffer;
}

cl::Buffer OpenClMemory::make_resident_buffer(std::size_t bytes) const {
    cl::Buffer buffer = make_buffer(CL_MEM_READ_WRITE, bytes);
    cl::Event used;
    check(mapping_queue_.enqueueFillBuffer(buffer, cl_uchar{0}, 0, 1, nullptr, &used), "clEnqueueFillBuffer");
    OpenClTicket(std::move(used)).wait();
    return buffer;
}

std::unique_ptr<PinnedBlock> OpenClMemory::allocate_pinned(std::size_t bytes) {
    return std::make_unique<OpenClPinnedBlock>(mapping_queue_,
                                               make_buffer(CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes), bytes);
}

void OpenClMemory::resize_arena(std::uint32_t arena, std::uint64_t bytes) {
    arenas_[arena] = {};
    ++releases_;
    if (bytes == 0) return;
    cl::Buffer buffer = make_resident_buffer(bytes);
    // Check that some memory is still free: the driver needs it for kernels and staging, and cannot recover when
    // it has none.
    if (arena > Arenas::first_arena && info_.kind != DeviceInfo::Kind::cpu) {
        static_cast<void>(make_resident_buffer(std::min<std::uint64_t>(info_.memory / 32, 256 * MiB)));
    }
    arenas_[arena] = {buffer(), false, buffer};
}

void OpenClMemory::attach_arena(std::uint32_t arena, cl_mem buffer, bool is_sub_buffer) {
    arenas_[arena] = {buffer, is_sub_buffer};
    ++releases_;
}

bool OpenClMemory::has_import_call() {
    return clCreateBufferWithProperties != nullptr;
}

/// `cl_khr_external_memory` has a program acquire such a buffer before its commands and release it after. NVIDIA 580
/// gives the right bytes once the other side's work has ended, and with those two calls it can hang in
/// `clReleaseContext`.
void OpenClMemory::import_arena(std::uint32_t arena, SharedMemory memory, std::uint64_t kept) {
    const std::array<cl_ulong, 3> properties{CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR,
                                             static_cast<cl_ulong>(memory.descriptor), 0};
    cl_int status = CL_SUCCESS;
    cl::Buffer buffer(
        clCreateBufferWithProperties(context_(), properties.data(), CL_MEM_READ_WRITE, memory.bytes, nullptr, &status));
    if (status != CL_SUCCESS) close(memory.descriptor);
    check(status, "clCreateBufferWithProperties");

    const cl::Buffer old = std::exchange(arenas_[arena], {buffer(), true, buffer}).owned;
    ++releases_;
    if (kept == 0) return;
    check(mapping_queue_.enqueueCopyBuffer(old, buffer, 0, 0, kept), "clEnqueueCopyBuffer");
    check(mapping_queue_.finish(), "clFinish");
}

} // namespace ceria::detail
