#include "opencl/OpenClBackend.h"

#include "opencl/OclgrindDevice.h"
#include "opencl/OpenClDevice.h"
#include "opencl/Quirks.h"
#include "opencl/SignalGuard.h"

#include <utility>
#include <vector>

namespace ceria::detail {

std::vector<std::unique_ptr<Device>> find_opencl_devices(const Config& config) {
    const SignalGuard signals;
    const OpenClDevice::Options options{config.cache_dir, config.zero_copy, !config.trace.empty()};
    std::vector<cl::Platform> platforms;
    const cl_int status = cl::Platform::get(&platforms);
    if (status != CL_PLATFORM_NOT_FOUND_KHR) check(status, "clGetPlatformIDs");

    std::vector<std::unique_ptr<Device>> found;
    for (const cl::Platform& platform : platforms) {
        // A driver that is installed without its hardware fails here, and must not hide the others.
        std::vector<cl::Device> devices;
        if (platform.getDevices(CL_DEVICE_TYPE_ALL, &devices) != CL_SUCCESS) continue;
        for (const cl::Device& device : devices) {
            if (device.getInfo<CL_DEVICE_AVAILABLE>() == CL_FALSE) continue;
            if (device.getInfo<CL_DEVICE_COMPILER_AVAILABLE>() == CL_FALSE) continue;
            found.push_back(std::make_unique<OpenClDevice>(platform, device, options));
            if (quirks_of(device).needs_one_thread) found.back() = confine_for_oclgrind(std::move(found.back()));
        }
    }
    return found;
}

} // namespace ceria::detail
