#pragma once

#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>
#include <ceria/DeviceInfo.h>

#include <cstddef>
#include <map>
#include <memory_resource>
#include <span>
#include <string>

namespace bench {

/// Throws for any status but success.
void check(cl_int status, const char* call);

/// OpenCL's own handle to one of Ceria's devices.
cl::Device find_device(const ceria::DeviceInfo& info);

/// One of Ceria's devices, opened again with plain OpenCL. As a memory resource it gives pinned host memory.
class OpenCl final : public std::pmr::memory_resource {
public:
    explicit OpenCl(const ceria::DeviceInfo& info, const std::string& file = "bench.cl",
                    const std::string& options = {});
    /// Joins a context that another runtime made. It has no kernels.
    OpenCl(const cl::Device& device, const cl::Context& context)
        : device_(device), context_(context), mapping_queue_(queue()) {}

    [[nodiscard]] cl::CommandQueue queue() const;
    [[nodiscard]] cl::Buffer buffer(std::size_t bytes, cl_mem_flags flags = CL_MEM_READ_WRITE) const;
    [[nodiscard]] cl::Image2D image(const cl::ImageFormat& format, std::size_t width, std::size_t height) const;
    [[nodiscard]] cl::Kernel kernel(const char* name) const;

private:
    void* do_allocate(std::size_t bytes, std::size_t alignment) override;
    void do_deallocate(void* pointer, std::size_t bytes, std::size_t alignment) override;
    [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

    cl::Device device_;
    cl::Context context_;
    cl::Program program_;
    cl::CommandQueue mapping_queue_;
    std::map<void*, cl::Buffer> pinned_;
};

/// Sets a kernel's arguments, from the first on.
template <class... Arguments>
void set_arguments(cl::Kernel& kernel, const Arguments&... arguments) {
    cl_uint index = 0;
    (check(kernel.setArg(index++, arguments), "clSetKernelArg"), ...);
}

/// The events that a command waits for, and the one that it gives.
struct Events {
    const std::vector<cl::Event>* after = nullptr;
    cl::Event* done = nullptr;
};

inline void launch(const cl::CommandQueue& queue, const cl::Kernel& kernel, std::size_t global, std::size_t local,
                   Events events = {}) {
    check(queue.enqueueNDRangeKernel(kernel, cl::NullRange, global, local, events.after, events.done),
          "clEnqueueNDRangeKernel");
}

template <class T>
void write(const cl::CommandQueue& queue, const cl::Buffer& buffer, std::span<T> from, cl_bool blocking = CL_FALSE,
           Events events = {}) {
    check(queue.enqueueWriteBuffer(buffer, blocking, 0, from.size_bytes(), from.data(), events.after, events.done),
          "clEnqueueWriteBuffer");
}

template <class T>
void read(const cl::CommandQueue& queue, const cl::Buffer& buffer, std::span<T> to, cl_bool blocking = CL_FALSE,
          Events events = {}) {
    check(queue.enqueueReadBuffer(buffer, blocking, 0, to.size_bytes(), to.data(), events.after, events.done),
          "clEnqueueReadBuffer");
}

inline void flush(const cl::CommandQueue& queue) {
    check(queue.flush(), "clFlush");
}

inline void finish(const cl::CommandQueue& queue) {
    check(queue.finish(), "clFinish");
}

} // namespace bench
