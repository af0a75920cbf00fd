#pragma once

#include <ceria/detail/Export.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

struct _cl_context; // NOLINT(bugprone-reserved-identifier, readability-identifier-naming): OpenCL's own name

namespace ceria {

namespace detail {
CERIA_API unsigned default_cpu_workers();
CERIA_API std::string default_devices();
CERIA_API std::uint64_t default_device_memory();
CERIA_API std::filesystem::path default_cache_dir();
CERIA_API std::vector<std::filesystem::path> default_kernel_path();
CERIA_API std::filesystem::path default_trace();
CERIA_API bool default_switch(const char* variable, bool unset = true);
} // namespace detail

/// A manager's settings. Each defaults to the environment variable `CERIA_` plus its name in capitals, and making a
/// Config throws `UsageError` if one of those is malformed.
struct Config {
    /// Threads that run CPU functions, from 1 to 1,024. By default, the cores that the process's affinity and cgroup
    /// allow.
    unsigned cpu_workers = detail::default_cpu_workers();
    /// The devices to use, separated by commas: an index, `gpu`, `cpu`, `all`, `none`, a back end, or a part of a
    /// device's or platform's name. Empty means the machine's GPUs, and its other devices if no GPU has OpenCL.
    std::string devices = detail::default_devices();
    /// The most bytes to allocate on each device. 0 means seven eighths of its memory, and at most half of its
    /// `DeviceInfo::host_memory` if it has that.
    std::uint64_t device_memory = detail::default_device_memory();
    /// The folder that keeps built programs and measured costs between runs. Empty keeps none. By default, `ceria` in
    /// the XDG cache folder.
    std::filesystem::path cache_dir = detail::default_cache_dir();
    /// Folders searched first for a relative kernel file.
    std::vector<std::filesystem::path> kernel_path = detail::default_kernel_path();
    /// Enqueue a device's next list while the one before it completes.
    bool pipeline = detail::default_switch("CERIA_PIPELINE");
    /// Let small tasks share launches, by fusion and by merging.
    bool fuse = detail::default_switch("CERIA_FUSE");
    /// Work in place on a device that shares the host's memory.
    bool zero_copy = detail::default_switch("CERIA_ZERO_COPY");
    /// Look for writes to inputs, gaps in `overwrite`, writes past a range and edits of lent memory. It is slow.
    bool check = detail::default_switch("CERIA_CHECK", false);
    /// The file that gets a trace of the run, for Perfetto and `ceria report`. Empty writes none.
    std::filesystem::path trace = detail::default_trace();
    /// A `cl_context` of the program's, which the manager retains and works in, so that the two can share buffers. The
    /// manager then has only that context's devices, and none works in place. No variable sets it.
    _cl_context* opencl_context = nullptr;
};

} // namespace ceria
