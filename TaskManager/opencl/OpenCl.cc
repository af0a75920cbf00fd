#include "opencl/OpenCl.h"

#include <ceria/Error.h>

#include <fmt/format.h>

namespace ceria::detail {

std::string status_name(cl_int status) {
#define CERIA_STATUS(name)                                                                                             \
    case name: return #name
    switch (status) {
        CERIA_STATUS(CL_SUCCESS);
        CERIA_STATUS(CL_DEVICE_NOT_FOUND);
        CERIA_STATUS(CL_DEVICE_NOT_AVAILABLE);
        CERIA_STATUS(CL_COMPILER_NOT_AVAILABLE);
        CERIA_STATUS(CL_MEM_OBJECT_ALLOCATION_FAILURE);
        CERIA_STATUS(CL_OUT_OF_RESOURCES);
        CERIA_STATUS(CL_OUT_OF_HOST_MEMORY);
        CERIA_STATUS(CL_PROFILING_INFO_NOT_AVAILABLE);
        CERIA_STATUS(CL_MEM_COPY_OVERLAP);
        CERIA_STATUS(CL_IMAGE_FORMAT_MISMATCH);
        CERIA_STATUS(CL_IMAGE_FORMAT_NOT_SUPPORTED);
        CERIA_STATUS(CL_BUILD_PROGRAM_FAILURE);
        CERIA_STATUS(CL_MAP_FAILURE);
        CERIA_STATUS(CL_MISALIGNED_SUB_BUFFER_OFFSET);
        CERIA_STATUS(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        CERIA_STATUS(CL_COMPILE_PROGRAM_FAILURE);
        CERIA_STATUS(CL_LINKER_NOT_AVAILABLE);
        CERIA_STATUS(CL_LINK_PROGRAM_FAILURE);
        CERIA_STATUS(CL_DEVICE_PARTITION_FAILED);
        CERIA_STATUS(CL_KERNEL_ARG_INFO_NOT_AVAILABLE);
        CERIA_STATUS(CL_INVALID_VALUE);
        CERIA_STATUS(CL_INVALID_DEVICE_TYPE);
        CERIA_STATUS(CL_INVALID_PLATFORM);
        CERIA_STATUS(CL_INVALID_DEVICE);
        CERIA_STATUS(CL_INVALID_CONTEXT);
        CERIA_STATUS(CL_INVALID_QUEUE_PROPERTIES);
        CERIA_STATUS(CL_INVALID_COMMAND_QUEUE);
        CERIA_STATUS(CL_INVALID_HOST_PTR);
        CERIA_STATUS(CL_INVALID_MEM_OBJECT);
        CERIA_STATUS(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
        CERIA_STATUS(CL_INVALID_IMAGE_SIZE);
        CERIA_STATUS(CL_INVALID_SAMPLER);
        CERIA_STATUS(CL_INVALID_BINARY);
        CERIA_STATUS(CL_INVALID_BUILD_OPTIONS);
        CERIA_STATUS(CL_INVALID_PROGRAM);
        CERIA_STATUS(CL_INVALID_PROGRAM_EXECUTABLE);
        CERIA_STATUS(CL_INVALID_KERNEL_NAME);
        CERIA_STATUS(CL_INVALID_KERNEL_DEFINITION);
        CERIA_STATUS(CL_INVALID_KERNEL);
        CERIA_STATUS(CL_INVALID_ARG_INDEX);
        CERIA_STATUS(CL_INVALID_ARG_VALUE);
        CERIA_STATUS(CL_INVALID_ARG_SIZE);
        CERIA_STATUS(CL_INVALID_KERNEL_ARGS);
        CERIA_STATUS(CL_INVALID_WORK_DIMENSION);
        CERIA_STATUS(CL_INVALID_WORK_GROUP_SIZE);
        CERIA_STATUS(CL_INVALID_WORK_ITEM_SIZE);
        CERIA_STATUS(CL_INVALID_GLOBAL_OFFSET);
        CERIA_STATUS(CL_INVALID_EVENT_WAIT_LIST);
        CERIA_STATUS(CL_INVALID_EVENT);
        CERIA_STATUS(CL_INVALID_OPERATION);
        CERIA_STATUS(CL_INVALID_GL_OBJECT);
        CERIA_STATUS(CL_INVALID_BUFFER_SIZE);
        CERIA_STATUS(CL_INVALID_MIP_LEVEL);
        CERIA_STATUS(CL_INVALID_GLOBAL_WORK_SIZE);
        CERIA_STATUS(CL_INVALID_PROPERTY);
        CERIA_STATUS(CL_INVALID_IMAGE_DESCRIPTOR);
        CERIA_STATUS(CL_INVALID_COMPILER_OPTIONS);
        CERIA_STATUS(CL_INVALID_LINKER_OPTIONS);
        CERIA_STATUS(CL_INVALID_DEVICE_PARTITION_COUNT);
        CERIA_STATUS(CL_PLATFORM_NOT_FOUND_KHR);
    default: return fmt::format("status {}", status);
    }
#undef CERIA_STATUS
}

void throw_status(cl_int status, const char* call) {
    const std::string message = fmt::format("{} failed with {}", call, status_name(status));
    // Not CL_OUT_OF_RESOURCES, which NVIDIA also gives for a kernel that went out of bounds.
    if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY) throw OutOfMemory(message);
    throw DeviceError(message);
}

cl::Program program_from_binary(const cl::Context& context, const cl::Device& device,
                                const std::vector<unsigned char>& binary, const std::string& options) {
    if (binary.empty()) return {};
    cl_int status = CL_SUCCESS;
    cl::Program program(context, {device}, cl::Program::Binaries{binary}, nullptr, &status);
    if (status == CL_SUCCESS) status = clBuildProgram(program(), 1, &device(), options.c_str(), nullptr, nullptr);
    return status == CL_SUCCESS ? program : cl::Program();
}

std::vector<unsigned char> binary_of(const cl::Program& program) {
    cl::Program::Binaries binaries;
    if (program() == nullptr || program.getInfo(CL_PROGRAM_BINARIES, &binaries) != CL_SUCCESS) return {};
    // The driver gives a binary for each device of the context, and only one of them has been built.
    for (std::vector<unsigned char>& binary : binaries) {
        if (!binary.empty()) return std::move(binary);
    }
    return {};
}

} // namespace ceria::detail
