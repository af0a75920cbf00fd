// The part of OpenClDevice that works in the memory of a card's other back end, by `cl_khr_external_memory`.

#include "opencl/OpenClDevice.h"

#include <unistd.h>

#include <array>
#include <utility>

// It is OpenCL 3.0's, so the headers hide it from 1.2, and an old loader lacks it.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::weak]] cl_mem clCreateBufferWithProperties(cl_context, const cl_ulong*, cl_mem_flags, std::size_t,
                                                             void*, cl_int*);

namespace ceria::detail {

std::optional<CardId> OpenClDevice::card() const {
    CardId id{};
    if (!has_extension(device_, "cl_khr_device_uuid")) return std::nullopt;
    if (clGetDeviceInfo(device_(), CL_DEVICE_UUID_KHR, id.size(), id.data(), nullptr) != CL_SUCCESS)
        return std::nullopt;
    return id;
}

bool OpenClDevice::can_import() const {
    return clCreateBufferWithProperties != nullptr && has_extension(device_, "cl_khr_external_memory_opaque_fd");
}

/// The extension has a program acquire such a buffer before its commands and release it after. NVIDIA 580 gives the
/// right bytes once the other side's work has ended, and with those two calls it can hang in `clReleaseContext`.
void OpenClDevice::import_arena(std::uint32_t arena, SharedMemory memory, std::uint64_t kept) {
    const std::array<cl_ulong, 3> properties{CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR,
                                             static_cast<cl_ulong>(memory.descriptor), 0};
    cl_int status = CL_SUCCESS;
    cl::Buffer buffer(
        clCreateBufferWithProperties(context_(), properties.data(), CL_MEM_READ_WRITE, memory.bytes, nullptr, &status));
    if (status != CL_SUCCESS) close(memory.descriptor);
    check(status, "clCreateBufferWithProperties");

    const cl::Buffer old = std::exchange(arenas_[arena], std::move(buffer));
    is_imported_[arena] = true;
    ++releases_;
    if (kept == 0) return;
    check(mapping_queue_.enqueueCopyBuffer(old, arenas_[arena], 0, 0, kept), "clEnqueueCopyBuffer");
    check(mapping_queue_.finish(), "clFinish");
}

} // namespace ceria::detail
