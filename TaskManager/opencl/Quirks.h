#pragma once

#include "opencl/OpenCl.h"

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace ceria::detail {

/// Where one device's driver departs from the specification, or from what Ceria would otherwise assume. Each names the
/// versions that it was seen in. An oddity whose remedy is harmless on every driver is noted at that remedy.
struct Quirks {
    /// Oclgrind 21.10: see `confine_for_oclgrind`.
    bool needs_one_thread = false;
    /// PoCL 3.1 and 5.0: see `PoclInstance`.
    bool mixes_up_devices = false;
    /// PoCL 3.1 to 7.1 compile a kernel at its first launch in each shape, and report it as running only after that.
    bool compiles_at_launch = false;
    /// PoCL 3.1 compiles a kernel for a small grid as if its offset were small too: see `LaunchShape::is_far_out`.
    bool assumes_near_offsets = false;
    /// PoCL 3.1 to 7.1 survive a kernel's integer division by zero only through their handler for SIGFPE.
    bool traps_division = false;
    /// PoCL 7.0 and 7.1 walk a buffer's sub-buffers without a lock for each command on it, and crash when one of their
    /// threads frees a sub-buffer meanwhile.
    bool has_unsafe_sub_buffers = false;
    /// PoCL 3.1 crashes on a launch whose only memory object is an `image1d_buffer_t`, so it is offered none.
    bool has_unsafe_buffer_images = false;
    /// PoCL 3.1 and 5.0 take microseconds for each launch, and give a loop of calls to a kernel, with a barrier after
    /// each, the results of so many launches.
    bool runs_strands = false;
    /// Intel's CPU runtime 2026.2 finishes every queue when its library is unloaded, at the end of `exit`.
    bool waits_at_exit = false;
    /// NVIDIA's binaries are PTX, and its driver 580 builds an edited one.
    bool has_ptx_binaries = false;
    /// Rusticl in Mesa 22.3 and 25 gives a kernel wrong members of a packed struct that is passed by value.
    bool misreads_packed_values = false;
    /// Rusticl in Mesa 22.3 crashes in compiling the fused form of a kernel that takes a struct by value. Mesa 25 does
    /// not.
    bool cannot_fuse_structs = false;
};

Quirks quirks_of(const cl::Device& device);

bool has_extension(const cl::Device& device, const std::string& name);

/// The most work-items that the device can run in a group, which on AMD's driver is more than it reports.
std::size_t largest_group(const cl::Device& device);

/// The environment variables that are set and may change the code that some driver builds, as sorted `NAME=value`.
std::vector<std::string> compiler_variables();

/// Whether the shared library at this path is part of a driver that installs signal handlers.
bool installs_signal_handlers(std::string_view library);

} // namespace ceria::detail
