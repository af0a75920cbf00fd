#include "opencl/OpenClBackend.h"

#include "opencl/OclgrindDevice.h"
#include "opencl/OpenClDevice.h"
#include "opencl/Quirks.h"
#include "opencl/SignalGuard.h"

#include <ceria/Error.h>

#include <utility>
#include <vector>

namespace ceria::detail {

namespace {

std::vector<cl::Device> devices_of_all_platforms() {
    std::vector<cl::Platform> platforms;
    const cl_int status = cl::Platform::get(&platforms);
    if (status != CL_PLATFORM_NOT_FOUND_KHR) check(status, "clGetPlatformIDs");
    std::vector<cl::Device> all;
    for (const cl::Platform& platform : platforms) {
        // A driver that is installed without its hardware fails here, and must not hide the others.
        if (std::vector<cl::Device> devices; platform.getDevices(CL_DEVICE_TYPE_ALL, &devices) == CL_SUCCESS)
            all.insert(all.end(), devices.begin(), devices.end());
    }
    return all;
}

} // namespace

std::shared_ptr<void> retain_opencl_context(const Config& config) {
    if (config.opencl_context == nullptr) return nullptr;
    if (clRetainContext(config.opencl_context) != CL_SUCCESS)
        throw UsageError("Config::opencl_context is no OpenCL context");
    return std::make_shared<cl::Context>(config.opencl_context);
}

std::vector<std::unique_ptr<Device>> find_opencl_devices(const Config& config) {
    const SignalGuard signals;
    const OpenClDevice::Options options{config.cache_dir, config.zero_copy, !config.trace.empty(),
                                        cl::Context(config.opencl_context, true)};
    std::vector<std::unique_ptr<Device>> found;
    for (const cl::Device& device : config.opencl_context != nullptr ? options.context.getInfo<CL_CONTEXT_DEVICES>()
                                                                     : devices_of_all_platforms()) {
        if (device.getInfo<CL_DEVICE_AVAILABLE>() == CL_FALSE) continue;
        if (device.getInfo<CL_DEVICE_COMPILER_AVAILABLE>() == CL_FALSE) continue;
        found.push_back(
            std::make_unique<OpenClDevice>(cl::Platform(device.getInfo<CL_DEVICE_PLATFORM>()), device, options));
        if (quirks_of(device).needs_one_thread) found.back() = confine_for_oclgrind(std::move(found.back()));
    }
    return found;
}

} // namespace ceria::detail
