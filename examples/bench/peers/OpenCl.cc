#include "peers/OpenCl.h"

#include "Process.h"

#include <fmt/core.h>

#include <stdexcept>

namespace bench {
namespace {

/// Drivers pad some names with spaces.
bool same_name(const std::string& from_driver, const std::string& from_ceria) {
    const std::size_t at = from_driver.find(from_ceria);
    return at != std::string::npos && from_driver.find_first_not_of(' ') >= at &&
           from_driver.find_first_not_of(' ', at + from_ceria.size()) == std::string::npos;
}

/// Makes an OpenCL object whose constructor takes a place for the status last.
template <class Object, class... Arguments>
Object make(const char* call, const Arguments&... arguments) {
    cl_int status = CL_SUCCESS;
    Object object(arguments..., &status);
    check(status, call);
    return object;
}

} // namespace

void check(cl_int status, const char* call) {
    if (status != CL_SUCCESS) throw std::runtime_error(fmt::format("{} failed with status {}", call, status));
}

cl::Device find_device(const ceria::DeviceInfo& info) {
    std::vector<cl::Platform> platforms;
    check(cl::Platform::get(&platforms), "clGetPlatformIDs");
    for (const cl::Platform& platform : platforms) {
        if (!same_name(platform.getInfo<CL_PLATFORM_NAME>(), info.platform)) continue;
        std::vector<cl::Device> devices;
        check(platform.getDevices(CL_DEVICE_TYPE_ALL, &devices), "clGetDeviceIDs");
        for (const cl::Device& device : devices) {
            if (same_name(device.getInfo<CL_DEVICE_NAME>(), info.name)) return device;
        }
    }
    throw std::runtime_error(fmt::format(R"(OpenCL lists no device "{}" on "{}")", info.name, info.platform));
}

OpenCl::OpenCl(const ceria::DeviceInfo& info, const std::string& file, const std::string& options)
    : device_(find_device(info)), context_(make<cl::Context>("clCreateContext", device_, nullptr, nullptr, nullptr)),
      program_(make<cl::Program>("clCreateProgramWithSource", context_, kernel_text(file), false)),
      mapping_queue_(queue()) {
    if (program_.build(options.c_str()) != CL_SUCCESS) {
        throw std::runtime_error(file + " does not build:\n" + program_.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device_));
    }
}

cl::CommandQueue OpenCl::queue() const {
    return make<cl::CommandQueue>("clCreateCommandQueue", context_, device_, cl_command_queue_properties{});
}

cl::Buffer OpenCl::buffer(std::size_t bytes, cl_mem_flags flags) const {
    return make<cl::Buffer>("clCreateBuffer", context_, flags, bytes, nullptr);
}

cl::Image2D OpenCl::image(const cl::ImageFormat& format, std::size_t width, std::size_t height) const {
    return make<cl::Image2D>("clCreateImage", context_, cl_mem_flags{CL_MEM_READ_WRITE}, format, width, height,
                             std::size_t{0}, nullptr);
}

cl::Kernel OpenCl::kernel(const char* name) const {
    return make<cl::Kernel>("clCreateKernel", program_, name);
}

void* OpenCl::do_allocate(std::size_t bytes, std::size_t /*alignment*/) {
    const cl::Buffer pinned = buffer(bytes, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR);
    cl_int status = CL_SUCCESS;
    void* const pointer = mapping_queue_.enqueueMapBuffer(pinned, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes,
                                                          nullptr, nullptr, &status);
    check(status, "clEnqueueMapBuffer");
    pinned_.emplace(pointer, pinned);
    return pointer;
}

void OpenCl::do_deallocate(void* pointer, std::size_t /*bytes*/, std::size_t /*alignment*/) {
    const auto pinned = pinned_.extract(pointer);
    mapping_queue_.enqueueUnmapMemObject(pinned.mapped(), pointer);
    mapping_queue_.finish();
}

} // namespace bench
