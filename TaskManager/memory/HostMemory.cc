#include "memory/HostMemory.h"

#include "support/ControlGroups.h"

#include <unistd.h>

#include <algorithm>

namespace ceria::detail {

namespace {

/// A group with no limit has "max" there, or a number beyond any machine's memory.
std::uint64_t memory_limit_in(const std::filesystem::path& file) {
    std::uint64_t limit = 0;
    return open_kernel_file(file) >> limit ? limit : UINT64_MAX;
}

} // namespace

std::uint64_t usable_host_memory(const std::filesystem::path& root) {
    auto least = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
    for_each_control_group(root, "memory", [&](const std::filesystem::path& group, bool is_unified) {
        least = std::min(least, memory_limit_in(group / (is_unified ? "memory.max" : "memory.limit_in_bytes")));
    });
    return least;
}

} // namespace ceria::detail
