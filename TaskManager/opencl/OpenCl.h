#pragma once

// The one place that configures the Khronos bindings. They throw nothing here: every status goes through `check`.
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include <string>
#include <vector>

namespace ceria::detail {

/// The status as the specification spells it, such as `CL_OUT_OF_RESOURCES`.
std::string status_name(cl_int status);

/// Throws `OutOfMemory` for a failed allocation and `DeviceError` for anything else, naming the call and the status.
[[noreturn]] void throw_status(cl_int status, const char* call);

/// Whether the device's memory is the host's RAM, as for a CPU or an integrated GPU.
inline bool is_in_host_memory(const cl::Device& device) {
    return (device.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_CPU) != 0 ||
           device.getInfo<CL_DEVICE_HOST_UNIFIED_MEMORY>() != CL_FALSE;
}

inline void check(cl_int status, const char* call) {
    if (status != CL_SUCCESS) throw_status(status, call);
}

/// Null if the binary is empty, or the driver refuses it.
cl::Program program_from_binary(const cl::Context& context, const cl::Device& device,
                                const std::vector<unsigned char>& binary, const std::string& options);
/// Empty if the program is null, or the driver gives none.
std::vector<unsigned char> binary_of(const cl::Program& program);

} // namespace ceria::detail
