#include "opencl/Quirks.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>

namespace ceria::detail {

namespace {

bool starts_with_any(std::string_view text, std::span<const char* const> prefixes) {
    return std::ranges::any_of(prefixes, [&](const char* prefix) { return text.starts_with(prefix); });
}

} // namespace

Quirks quirks_of(const cl::Device& device) {
    const std::string platform = cl::Platform(device.getInfo<CL_DEVICE_PLATFORM>()).getInfo<CL_PLATFORM_NAME>();
    const long major_version = std::strtol(device.getInfo<CL_DRIVER_VERSION>().c_str(), nullptr, 10);
    const bool is_cpu = (device.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_CPU) != 0;
    const bool is_pocl = platform == "Portable Computing Language";
    const bool is_rusticl = platform == "rusticl";
    return {.needs_one_thread = platform == "Oclgrind",
            .mixes_up_devices = is_pocl,
            .compiles_at_launch = is_pocl,
            .assumes_near_offsets = is_pocl,
            .traps_division = is_pocl && is_cpu,
            .has_unsafe_sub_buffers = is_pocl && major_version >= 7,
            .has_unsafe_buffer_images = is_pocl,
            .runs_strands = is_pocl && is_cpu,
            .waits_at_exit = platform.starts_with("Intel") && is_cpu,
            .has_ptx_binaries = platform == "NVIDIA CUDA",
            .misreads_packed_values = is_rusticl,
            .cannot_fuse_structs = is_rusticl && major_version < 25};
}

bool has_extension(const cl::Device& device, const std::string& name) {
    return (" " + device.getInfo<CL_DEVICE_EXTENSIONS>() + " ").find(" " + name + " ") != std::string::npos;
}

/// AMD's ROCm runtime answers the standard query with the size that it prefers, 256. It runs 1,024 for a kernel that
/// asks for that with `reqd_work_group_size`, and refuses the launch cleanly for one that cannot have as many.
std::size_t largest_group(const cl::Device& device) {
    constexpr cl_device_info max_work_group_size_amd = 0x4031;
    const std::size_t reported = device.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>();
    std::size_t actual = 0;
    const bool knows_better = has_extension(device, "cl_amd_device_attribute_query") &&
                              device.getInfo(max_work_group_size_amd, &actual) == CL_SUCCESS;
    return knows_better ? std::max(reported, actual) : reported;
}

std::vector<std::string> compiler_variables() {
    static constexpr std::array prefixes{// AMD's ROCm runtime. Each has a second form that ends in _APPEND.
                                         "AMD_OCL_BUILD_OPTIONS", "AMD_OCL_LINK_OPTIONS",
                                         // Intel's CPU runtime 2026.2.
                                         "CL_CONFIG_", "OPENCL_PROGRAM_COMPILE_OPTIONS",
                                         // Intel's GPU runtime, and its compiler.
                                         "InjectApiBuildOptions", "InjectInternalBuildOptions", "NEO_", "IGC_",
                                         // Mesa's two drivers.
                                         "RUSTICL_CL_VERSION", "RUSTICL_DEBUG", "RUSTICL_FEATURES", "CLOVER_",
                                         // Oclgrind 21.10.
                                         "OCLGRIND_BUILD_OPTIONS",
                                         // PoCL 3.1 to 7.1.
                                         "POCL_BITCODE_FINALIZER", "POCL_EXTRA_BUILD_FLAGS", "POCL_IGNORE_CL_STD",
                                         "POCL_KERNELLIB_NAME", "POCL_LLVM_", "POCL_VECTORIZER_",
                                         "POCL_WORK_GROUP_METHOD"};
    std::vector<std::string> variables;
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
        if (starts_with_any(*entry, prefixes)) variables.emplace_back(*entry);
    }
    std::ranges::sort(variables);
    return variables;
}

/// LLVM takes over fifteen signals, and the signal stack of the calling thread, when it first expects a temporary file.
/// PoCL 3.1 and 7.1 get there when asked for their devices, and Intel's CPU runtime 2026.2 when asked for a context.
/// The other names are those of drivers' compilers that hold a copy of LLVM.
bool installs_signal_handlers(std::string_view library) {
    static constexpr std::array prefixes{"libLLVM",         "libpocl",  "libintelocl",
                                         "libcommon_clang", "libclang", "libopencl-clang",
                                         "libamd_comgr",    "libigc",   "liboclgrind"};
    return starts_with_any(library.substr(library.rfind('/') + 1), prefixes);
}

} // namespace ceria::detail
